package plan

import (
	"testing"
	"time"
)

func TestARequestToDefragmentEndsOnlyWhenAnotherClusterIsAdopted(t *testing.T) {
	for adopted, staysOpen := range map[ID]bool{1: true, 2: false} {
		r := Record{Cluster: 1}
		r.Apply(&Step{Kind: AskDefrag}, time.Time{})
		if r.Apply(&Step{Kind: Adopt, Cluster: adopted}, time.Time{}); r.Defrag.Open != staysOpen {
			t.Errorf("after cluster %s was adopted, the request is open: %t", adopted, r.Defrag.Open)
		}
	}
}
