package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// In a shell, a bare `local` is the builtin.
var bareName = regexp.MustCompile(`(^|[^/])\blocal (up|demo|invoke|help|\[)`)

func TestHelpFitsEightyColumnsAndCanBePasted(t *testing.T) {
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		var help strings.Builder
		cmd.InitDefaultHelpFlag()
		cmd.SetOut(&help)
		if err := cmd.Help(); err != nil || !strings.Contains(help.String(), "Usage:") {
			t.Errorf("%s has no help: %v", cmd.CommandPath(), err)
		}
		for line := range strings.SplitSeq(help.String(), "\n") {
			if len(line) > 80 || bareName.MatchString(line) {
				t.Errorf("%s: too wide, or names the builtin: %s", cmd.CommandPath(), line)
			}
		}
	}
}
