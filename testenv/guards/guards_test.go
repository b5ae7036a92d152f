//go:build long

// Package guards shows that each guard earns its place: without it, a test fails.
package guards

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	stories = "./hooks/plan"
	model   = "./testenv/model"
)

// Each guard is a piece of source, and what is left when it is taken out.
var guards = []struct{ name, file, with, without, tests string }{
	{"one learner at a time", "hooks/plan/join.go", "ahead := learner", "var ahead *Seat", stories},
	{"promote only when caught up", "hooks/plan/rules.go", " && s.Status.Applied >= p.Etcd.Mark", "", stories},
	{"promote only with a quorum after", "hooks/plan/rules.go", "p.lasting(nil)+1", "p.Voters+1", stories},
	{"serve only after a linearizable read", "hooks/plan/rules.go", "bool { return s.Healthy }", "bool { return s.Voter() }", stories},
	{"admit only a fit version", "hooks/plan/join.go", "return CannotJoin(s.Node.Version, running)", `return ""`, stories},
	{"admit nothing on corruption", "hooks/plan/join.go", `"CORRUPT"`, `"never"`, stories},
	{"never promote for a distribution", "hooks/plan/join.go", " && !p.Policy.SelfJoining && !lostData", " && !lostData", stories},
	{"release only a non-member", "hooks/plan/leave.go", "Leaving && s.Member == nil:", "Leaving:", stories},
	{"release not while an add may land", "hooks/plan/rules.go", "p.rec.InFlight.Kind == Admit && p.rec", "false && p.rec", stories},
	{"release not a possible stranger", "hooks/plan/rules.go", "s.Power == PowerUnknown && ", "false && ", stories},
	{"healthy means the right member id", "hooks/plan/rules.go", " && st.Member == m.ID", "", stories},
	{"remove only with a quorum after", "hooks/plan/rules.go", "p.lasting(s), p.Voters-1", "p.Voters, p.Voters-1", stories},
	{"count no voter that is going", "hooks/plan/rules.go", " && s.Phase() != Going", "", stories},
	{"one undecided change at a time", "hooks/plan/plan.go", "p.earlierChangeMayLand(step)", "false", stories},
	{"make before break", "hooks/plan/rules.go", "case left >= desired:", "case left >= 0:", stories},
	{"standby is no replacement", "hooks/plan/rules.go", "(phase == Launching || phase == Serving || phase == Leaving)", "phase != Going", stories},
	{"the exception keeps a majority", "hooks/plan/rules.go", "left >= Quorum(desired) && ", "", stories},
	{"failed launches release nothing", "hooks/plan/rules.go", "g.LaunchFailed.After(since.Add(-p.Policy.LaunchWait))", "false", stories},
	{"failed joins release nothing", "hooks/plan/rules.go", "p.rec.FailedJoins > 0 && ", "false && ", stories},
	{"a voter to be retained is held", "hooks/plan/rules.go", " && !p.Cloud.Group(s.Group).Retains", "", stories},
	{"the last voter is held", "hooks/plan/leave.go", "if p.lastVoter(s) {", "if false {", stories},
	{"a dismantle lapses", "hooks/plan/dismantle.go", "p.Now.Before(p.rec.DismantleUntil)", "!p.rec.DismantleUntil.IsZero()", stories},
	{"a dismantle needs empty groups", "hooks/plan/dismantle.go", "p.Cloud.Desired() == 0 &&", "", stories},
	{"a dismantle saves first", "hooks/plan/dismantle.go", "case !saved:", "case !saved && false:", stories},
	{"a dismantle waits for a silent voter", "hooks/plan/dismantle.go", "p.first(p.mayHaveData) == nil", "true", stories},
	{"a leader hands over", "hooks/plan/leave.go", "	case s.Leader:\n		to", "	case false:\n		to", stories},
	{"the lead goes to one that stays", "hooks/plan/rules.go", " && (s.wantsIn() || s.stranger())", "", stories},
	{"the lead goes to one that has caught up", "hooks/plan/rules.go", " && p.caughtUp(s) && (", " && (", stories},
	{"an unreachable leader is not removed", "hooks/plan/leave.go", "case s.Status == nil && s.Member.ID ==", "case false && s.Member.ID ==", stories},
	{"unlist before removing", "hooks/plan/leave.go", " && s != departing", "", stories},
	{"unlist one at a time", "hooks/plan/leave.go", "f.Kind == Remove && f.Member != s.Member.ID", "f.Kind == Remove && false", stories},
	{"list no learner", "hooks/plan/leave.go", `if s.Voter() && s.Member.Name != ""`, `if s.Member != nil && s.Member.Name != ""`, stories},
	{"list no member that may be gone", "hooks/plan/leave.go", "&& !mayBeGone", "&& (mayBeGone || true)", stories},
	{"reap only the unreachable", "hooks/plan/leave.go", `why != "" && unreachable(s)`, `why != ""`, stories},
	{"reap only with a death certificate", "hooks/plan/leave.go", `why != "" && unreachable(s)`, "unreachable(s)", stories},
	{"silence is not unreachable", "hooks/plan/rules.go", "s.Member.Peers == Unreached ||", "true ||", stories},
	{"a leaver that peers reach is held", "hooks/plan/leave.go", " && s.Member.Peers != Reached", "", stories},
	{"heal one at a time", "hooks/plan/leave.go", "case busy != nil:", "case busy != nil && false:", stories},
	{"found not beside a snapshot", "hooks/plan/rules.go", "n > 0 {", "n < 0 {", stories},
	{"found not beside an instance in service", "hooks/plan/rules.go", "case phase == Serving:", "case false:", stories},
	{"found not beside data", "hooks/plan/rules.go", " || s.Node.ForeignData", "", stories},
	{"found not beside a silent instance", "hooks/plan/rules.go", " && s.Node == nil:", " && false:", stories},
	{"one founder", "hooks/plan/found.go", `if p.rec.Founder.Instance == "" {`, "if true {", stories},
	{"another cluster id blocks", "hooks/plan/plan.go", "s := p.foreigner(); s != nil", "s := p.foreigner(); false", stories},
	{"no change without a quorum", "hooks/plan/plan.go", "if !p.Quorum {", "if false {", stories},
	{"no change while paused", "hooks/plan/plan.go", "case p.Cloud.Paused:", "case false:", stories},
	{"the old generation stops first", "hooks/plan/restore.go", "if !stopped {", "if !stopped && false {", stories},
	{"no change on a partial picture", "hooks/plan/plan.go", `case p.Fault != "":`, "case false:", stories},
	{"found not beside a forgotten joiner", "hooks/plan/clocks.go", `p.Cloud.Endpoints == "" ||`, "true ||", stories},
	{"found not before a possible joiner answers", "hooks/plan/found.go", "p.first(mayHaveJoined); s != nil", "p.first(mayHaveJoined); false", stories},
	{"restore the freshest survivor", "hooks/plan/restore.go", "rev >= max(src.Revision, p.rec.RevisionFloor)", "rev >= p.rec.RevisionFloor", stories},
	{"restore not over a quorum unasked", "hooks/plan/restore.go", "case src.Rollback:", "case false:", stories},
	{"restore not past an unreadable survivor", "hooks/plan/restore.go", `case src.Survivor == "" && p.first(unreadable) != nil:`, "case false:", stories},
	{"restore not from nothing", "hooks/plan/restore.go", `case src.Survivor == "" && src.Snapshot.Name == "":`, "case false:", stories},
	{"restore not on a partial picture", "hooks/plan/restore.go", `case p.Fault != "":`, "case false:", stories},
	{"restore not when locked out", "hooks/plan/restore.go", `case p.lockedOut() != "":`, "case false:", stories},
	{"restore not for a distribution", "hooks/plan/restore.go", "case p.Policy.SelfJoining:", "case false:", stories},
	{"restore not while paused", "hooks/plan/restore.go", "case p.Cloud.Paused:", "case false:", stories},
	{"restore not what can be adopted", "hooks/plan/restore.go", " && p.Etcd.Confirmed:", " && false:", stories},
	{"restore not beside another cluster", "hooks/plan/restore.go", "case p.rec.Cluster != 0 && p.foreigner() != nil:", "case false:", stories},
	{"restore not blind to snapshots", "hooks/plan/restore.go", "case p.Cloud.Snapshots == nil:", "case false:", stories},
	{"restore not when nothing answers", "hooks/plan/restore.go", "case p.first(p.mayHaveData) != nil &&", "case false &&", stories},
	{"restore not without etcdutl", "hooks/plan/restore.go", " && s.Node.CanRestore", "", stories},
	{"restore not beside an outsider", "hooks/plan/restore.go", "s.stranger() && s.Status != nil", "false", stories},
	{"restore only on an instance that can", "hooks/plan/join.go", " && !s.Node.CanRestore", " && false", stories},
	{"adopt not on a partial picture", "hooks/plan/adopt.go", `o.Fault != ""`, "false", stories},
	{"adopt only with a quorum", "hooks/plan/adopt.go", "!o.Etcd.Confirmed", "false", stories},
	{"adopt not one of two", "hooks/plan/adopt.go", "s.Answer.Etcd.Cluster != o.Etcd.Cluster", "false", stories},
	{"adopt not without addresses", "hooks/plan/adopt.go", "s.Power == PowerUnknown", "false", stories},
	{"the step is stored first", "hooks/apply.go", "r.writeAhead(ctx, step); err", "r.hold(ctx); err", model},
	{"no step on stale answers", "hooks/apply.go", "return step.Kind.ChangesMembers() && (now", "return false && (now", model},
	{"no step on a lapsed lease", "hooks/apply.go", "< longestCall {", "< -time.Hour {", model},
	{"hooks get heartbeats", "hooks/run.go", "r.heartbeat(ctx) || ", "", model},
	{"a ticket is good once", "internal/node/server.go", " || t.Nonce != n.hello.Nonce", "", "./internal/node"},
	{"a reader that has gone frees etcd", "internal/node/copy.go", "io.MultiWriter(impatient{w}, hash)", "io.MultiWriter(w, hash)", "./internal/node"},
	{"a listed instance is not gone", "internal/groups/instances.go", `case in.Lifecycle == "" && (err`, "case (err", "./internal/groups"},
	{"an error is not gone", "internal/groups/instances.go", `awsedge.Code(err) == "InvalidInstanceID.NotFound"`, "true", "./internal/groups"},
	{"a good certificate outlasts KMS", "internal/function/identity.go", "case usable:", "case false:", "./internal/function"},
	{"a snapshot's checksum must match", "internal/snapshots/checker.go", "!bytes.Equal(c.tail, c.hash.Sum(nil))", "bytes.Equal(nil, c.tail)", "./internal/snapshots"},
	{"a newer record is refused", "internal/record/record.go", "case s.Format > format:", "case s.Format > format+1:", "./internal/record"},
}

func TestLongWithoutAGuardATestFails(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			path, dir := filepath.Join(root, g.file), t.TempDir()
			source, err := os.ReadFile(path)
			if n := strings.Count(string(source), g.with); err != nil || n != 1 {
				t.Fatalf("%s has %q %d times, not once (%v)", g.file, g.with, n, err)
			}
			changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
			replace, _ := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: changed}})
			if err := errors.Join(
				os.WriteFile(changed, []byte(strings.Replace(string(source), g.with, g.without, 1)), 0o600),
				os.WriteFile(overlay, replace, 0o600)); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("go", "test", "-vet=off", "-overlay", overlay, g.tests)
			cmd.Dir = root
			if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "--- FAIL") {
				t.Errorf("no test failed:\n%.600s", out)
			}
		})
	}
}
