package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// A terminal breaks a longer line in the middle of a word.
func TestHelpFitsEightyColumns(t *testing.T) {
	root := new(app).root()
	root.InitDefaultHelpCmd()
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		var help strings.Builder
		cmd.InitDefaultHelpFlag()
		cmd.InitDefaultVersionFlag()
		cmd.SetOut(&help)
		if err := cmd.Help(); err != nil || !strings.Contains(help.String(), "Usage:") {
			t.Errorf("%s has no help: %v", cmd.CommandPath(), err)
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if len(strings.ReplaceAll(line, "\t", "        ")) > 80 {
				t.Errorf("%s: too wide: %s", cmd.CommandPath(), line)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(root)
}
