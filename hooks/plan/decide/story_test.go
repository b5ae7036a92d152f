package decide_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
)

// A story is a title after "# " and then sentences. A machine is one capital letter.
// "then ..." lists the next steps, each of which takes effect; cast_test.go has the other verbs.
func TestStories(t *testing.T) {
	files, _ := filepath.Glob("stories/*.txt")
	if len(files) == 0 {
		t.Fatal("no stories")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, story := range strings.Split("\n"+string(text), "\n# ")[1:] {
			title, body, _ := strings.Cut(story, "\n")
			t.Run(title, func(t *testing.T) {
				c := newCast()
				for line := range strings.Lines(body) {
					if line = strings.TrimSpace(line); line == "" {
						continue
					}
					if err := c.tell(line); err != nil {
						t.Fatalf("%s: %q: %v", file, line, err)
					}
				}
			})
		}
	}
}

func (c *cast) tell(line string) error {
	first, rest, _ := strings.Cut(line, " ")
	if do, ok := clusterVerbs[line]; ok {
		do(c)
		return nil
	}
	switch first {
	case "voters":
		c.found(strings.Fields(rest))
	case "desired":
		n, err := strconv.Atoi(rest)
		c.group.Desired = n
		return err
	case "after":
		d, err := time.ParseDuration(rest)
		for ; d > 0; d -= time.Minute { // the schedule looks meanwhile, and takes no step
			c.decide()
			c.now = c.now.Add(min(d, time.Minute))
		}
		return err
	case "unwatched":
		d, err := time.ParseDuration(rest)
		c.decide()
		c.now = c.now.Add(d)
		return err
	case "then":
		return c.expect(strings.Split(rest, ", "))
	case "together:":
		return c.wantTogether(rest)
	case "blocked:":
		return contains(c.decide().Explain().Blocked, rest)
	case "restore:":
		return contains(c.restoreSource(""), rest)
	case "rollback:":
		return contains(c.restoreSource("s1"), rest)
	case "rehearse:", "rehearse-only:":
		if strings.HasPrefix(rest, "refused, ") {
			return contains(verdict("begun", c.rehearse("", first == "rehearse-only:")), rest)
		}
		return c.rehearse(strings.TrimPrefix(rest, "the freshest"), first == "rehearse-only:")
	case "order:":
		return contains(verdict("given", c.amend(planner.OrderRestore(c.record.Rehearsal.ID))), rest)
	case "rehearsal:":
		r := c.decide().Record.Rehearsal
		return contains(cmp.Or(r.Failure, map[bool]string{true: "open", false: "passed"}[r.Open()]), rest)
	case "restored:":
		r := c.decide().Record.Restore
		return contains(map[bool]string{true: "not yet", false: "undo " + r.Undo.Name}[r.Open()]+", lacks "+cmp.Or(r.UndoLacks, "nothing"), rest)
	case "delete":
		name, want, _ := strings.Cut(rest, ": ")
		_, err := planner.DeleteSnapshot(assess.Assess(c.observe()), name)
		return contains(verdict("deleted", err), want)
	case "unknown:":
		return contains(fmt.Sprint(c.decide().Explain().Unknown), rest)
	case "replace":
		return c.replace(rest)
	case "history:":
		return c.wantHistory(rest)
	case "note:":
		return contains(fmt.Sprint(c.decide().Explain().Notes), rest)
	case "defrag:":
		return contains(verdict("asked", c.amend(planner.AskDefrag)), rest)
	case "request:":
		return contains(map[bool]string{true: "open", false: "closed"}[c.decide().Record.Defrag.Open], rest)
	case "adopt:":
		return contains(verdict("adopted", c.amend(planner.Adopt(0))), rest)
	case "alarm":
		return contains(c.alarms(), rest)
	case "no":
		if alarms := c.alarms(); rest != "alarm" || alarms != "" {
			return fmt.Errorf("alarms: %v", alarms)
		}
	default:
		return c.tellOf(first, rest)
	}
	return nil
}

func (c *cast) alarms() (all string) {
	for _, a := range c.decide().Explain().Alarms {
		all += string(a.Kind) + " " + a.Message + "\n"
	}
	return all
}

func (c *cast) restoreSource(snapshot string) string {
	src, err := planner.Source(assess.Assess(c.observe()), plan.RestoreRequest{Snapshot: snapshot, AssumeStopped: c.assumed})
	return verdict("from "+cmp.Or(src.Survivor, "snapshot "+src.Snapshot.Name), err)
}

func (c *cast) rehearse(snapshot string, only bool) error {
	req := plan.RestoreRequest{Snapshot: snapshot, RehearseOnly: only, AssumeStopped: c.assumed}
	src, err := planner.Source(assess.Assess(c.observe()), req)
	if err == nil {
		c.now = c.now.Add(time.Millisecond)
		err = c.amend(planner.RequestRehearsal(c.now.String(), req, src))
	}
	return err
}

func verdict(outcome string, err error) string {
	if err != nil {
		return "refused, " + err.Error()
	}
	return outcome
}

func (c *cast) tellOf(name, sentence string) error {
	if reason, ok := strings.CutPrefix(sentence, "waits: "); ok {
		rows := c.decide().Explain().Rows
		return contains(rows[slices.IndexFunc(rows, func(r explain.Row) bool { return r.Machine.ID() == name })].Waiting, reason)
	}
	if version, ok := strings.CutPrefix(sentence, "has etcd "); ok {
		c.machine(name).version = version
		return nil
	}
	for verb := range strings.SplitSeq(sentence, " and ") {
		do, ok := machineVerbs[verb]
		if !ok {
			return fmt.Errorf("unknown verb %q", verb)
		}
		do(c, c.machine(name))
	}
	return nil
}

func (c *cast) expect(steps []string) error {
	for _, want := range steps {
		want, lost := strings.CutSuffix(want, " (no reply)")
		d := c.decide()
		if got := c.describe(d.Step); got != want {
			var waits []string
			for _, row := range d.Explain().Rows {
				waits = append(waits, row.Machine.Name()+": "+row.Waiting)
			}
			return fmt.Errorf("got %q, want %q\nblocked: %s\n%s", got, want, d.Explain().Blocked, strings.Join(waits, "\n"))
		}
		if d.Step == nil {
			continue
		}
		if c.record.Begin(d.Step, c.now); !lost {
			c.apply(d.Step)
			c.record.Finish(d.Step, c.now)
		}
	}
	return nil
}

// wantTogether checks all that the next decision would have the loop do at once, and takes no step.
func (c *cast) wantTogether(want string) error {
	d := c.decide()
	var steps []string
	for _, step := range d.Steps() {
		steps = append(steps, c.describe(step))
	}
	got := strings.Join(steps, ", ")
	if d.LikelyAdmission != nil {
		got += "; likely " + c.describe(d.LikelyAdmission)
	}
	if got != want {
		return fmt.Errorf("got %q", got)
	}
	return nil
}

func (c *cast) describe(s *plan.Step) string {
	if s == nil {
		return "nothing"
	}
	switch s.Kind {
	case plan.Publish:
		var names []string
		for _, m := range c.machines {
			if strings.Contains(s.Endpoints, m.endpoint()) {
				names = append(names, m.ID)
			}
		}
		return "publish " + strings.Join(names, " ")
	case plan.Prune:
		return "prune " + s.Snapshot.Name
	case plan.HandOver:
		return fmt.Sprintf("hand over from %s to %s", s.Instance, c.owner(s.Member).ID)
	}
	return strings.TrimSpace(string(s.Kind) + " " + s.Instance)
}

func contains(got, want string) error {
	if !strings.Contains(got, want) {
		return fmt.Errorf("got %q", got)
	}
	return nil
}
