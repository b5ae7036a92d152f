package decide_test

import (
	"strings"
	"testing"

	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
)

func TestWhichVersionsMayJoin(t *testing.T) {
	for _, c := range []struct{ joiner, running, want string }{
		{"3.5.21", "", ""},
		{"3.5.21", "3.5.37", ""},
		{"3.6.18", "3.5.26 3.5.37", ""},
		{"3.5.37", "3.5.37 3.6.18", ""}, // a roll can be undone until the last old member leaves
		{"3.7.5", "3.6.11", ""},
		{"3.8.0-alpha.1", "3.7.5", ""},
		{"3.6.18", "3.5.37 3.5.21", "to 3.5.26 or"},
		{"3.7.5", "3.6.10", "to 3.6.11 or"},
		{"3.7.5", "3.5.37 3.6.18", "to 3.6.11 or"},
		{"3.7.5", "3.5.21", "to 3.5.26 or"},
		{"3.5.37", "3.6.18", "3.5.37 cannot join a cluster on 3.6.18"},
		{"3.5.10", "", ""},
		{"3.5.9", "3.5.21", "3.5.10 or a later"},
		{"3.4.37", "", "3.5.10 or a later"},
		{"nonsense", "3.6.18", "3.5.10 or a later"},
	} {
		got := explain.Words(assess.CannotJoin(c.joiner, strings.Fields(c.running)))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s joining %q: got %q, want %q", c.joiner, c.running, got, c.want)
		}
	}
}
