package hooks

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/hooks/plan/explain"
)

func (u *Usher) logs() bool { return u.Log.Enabled(context.Background(), slog.LevelInfo) }

// logPermitted writes the one line that a step gets, with the facts on which the gate let it through.
func (u *Usher) logPermitted(message string, p decide.Permitted, more ...slog.Attr) {
	if !u.logs() {
		return
	}
	var member string
	if p.Step.Member != 0 {
		member = p.Step.Member.String()
	}
	attrs := []slog.Attr{
		slog.String("step", string(p.Step.Kind)), slog.String("instance", p.Step.Instance), slog.String("member", member),
		slog.String("reason", p.Step.Reason),
	}
	facts := slog.Any("facts", explain.EvidenceOf(p.Facts))
	u.Log.LogAttrs(context.Background(), slog.LevelInfo, message, slices.Concat(attrs, more, []slog.Attr{facts})...)
}

// logRecorded is for a step that has changed only the record.
func (u *Usher) logRecorded(p decide.Permitted) { u.logPermitted("step recorded", p) }

// logLostReplies keeps "will retry" from being the log's last word on a step that took effect.
func (r *run) logLostReplies() {
	for _, e := range r.rec.History {
		if e.ReplyLost && !slices.Contains(r.logged, e) {
			r.Log.Info("step found done", "step", string(e.Kind), "instance", e.Instance, "reason", e.Reason)
		}
	}
	r.logged = r.rec.History
}

// logStep adds the members before and after. changed is etcd's new list, if the step gave one.
func (u *Usher) logStep(p decide.Permitted, changed []plan.Member) {
	if !u.logs() {
		return
	}
	step := *p.Step
	before := []string{}
	for m := range p.Facts.Machines {
		if m.IsMember() {
			before = append(before, describeMember(m.Member(), m.ID()))
		}
	}
	after := slices.Clone(before)
	if changed != nil {
		after = nil
	}
	for _, member := range changed {
		var instance string
		if m := p.Facts.OfMember(member.ID); m != nil {
			instance = m.ID()
		} else if step.Kind == plan.Admit {
			instance, step.Member = step.Instance, member.ID
		}
		after = append(after, describeMember(member, instance))
	}
	slices.Sort(before)
	slices.Sort(after)
	u.logPermitted("step", decide.Permitted{Step: &step, Facts: p.Facts}, slog.Any("before", before), slog.Any("after", after))
}

func describeMember(m plan.Member, instance string) string {
	role := " voter "
	if m.Learner {
		role = " learner "
	}
	return strings.TrimSpace(m.ID.String() + role + instance)
}

// logWaits says what is awaited when that changes, at most every few seconds.
func (r *run) logWaits(d *decide.Decision) {
	now := r.Clock.Now()
	if now.Sub(r.lastWait) < 5*time.Second || now.Sub(r.lastStep) < time.Second || !r.logs() {
		return
	}
	account := d.Explain()
	var waits []string
	for _, row := range account.Rows {
		if row.Reason != nil {
			waits = append(waits, row.Machine.Name()+": "+row.Waiting)
		}
	}
	if all := account.Blocked + strings.Join(waits, "\n"); all != r.waits {
		r.Log.Info("waiting", "blocked", account.Blocked, "for", waits)
		r.waits, r.lastWait = all, now
	}
}
