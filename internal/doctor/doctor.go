// Package doctor finds what would hurt a cluster later, and says how to put each thing right.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/decide"
	"etcd-usher/internal/gauges"
	"etcd-usher/internal/groups"
	"etcd-usher/internal/report"
	"etcd-usher/internal/settings"
)

type findings []report.Finding

func (f *findings) fault(problem, fix string) {
	*f = append(*f, report.Finding{Serious: true, Problem: problem, Fix: fix})
}

func (f *findings) risk(problem, fix string) {
	*f = append(*f, report.Finding{Problem: problem, Fix: fix})
}

// Etcd is what a look does not ask the members.
type Etcd interface {
	CheckRoot(ctx context.Context, endpoint string) error
	Metrics(ctx context.Context, endpoint string) (gauges.Page, error)
}

// Examine checks the groups and the cluster. Serious findings come first.
func Examine(ctx context.Context, s *settings.Function, asg *groups.Groups, etcd Etcd, d *decide.Decision) []report.Finding {
	f := findings{}
	f.checkAccess(ctx, d.Facts, etcd)
	for _, a := range d.Explain().Alarms {
		f.fault(a.Text.Problem, a.Text.Fix)
	}
	// If this fails, so did the observation, and an alarm above says why.
	listed, _ := asg.List(ctx)
	for i := range listed {
		g := &listed[i]
		if hooks, err := asg.Hooks(ctx, *g.AutoScalingGroupName); err != nil {
			f.fault(fmt.Sprintf("cannot read the hooks of %s: %v", *g.AutoScalingGroupName, err), "allow the function autoscaling:DescribeLifecycleHooks")
		} else {
			f.checkHooks(s, *g.AutoScalingGroupName, hooks)
		}
		f.checkGroup(g)
	}
	if s.TLS == settings.Off {
		f.risk("TLS is off: whoever reaches an instance can read the data and hand it a ticket", "use USHER_TLS=kms or own for a new cluster")
	}
	f.checkCluster(d.Facts)
	f.checkReadiness(d.Facts)
	f.checkMembers(ctx, d.Facts, etcd)
	return f.sorted()
}

// Adoption checks what the function will rely on in a cluster that somebody else has set up.
func Adoption(ctx context.Context, etcd Etcd, facts *assess.Facts) []report.Finding {
	var f findings
	f.checkAccess(ctx, facts, etcd)
	for m := range facts.Machines {
		if m.IsMember() && m.HasInstance() && !m.Answers() {
			f.checkMachine(m)
		}
	}
	f.checkMembers(ctx, facts, etcd)
	return f.sorted()
}

func (f findings) sorted() []report.Finding {
	slices.SortStableFunc(f, func(a, b report.Finding) int { return rank(a) - rank(b) })
	return f
}

// checkAccess checks that the function may change the cluster, which otherwise shows only at the next change.
func (f *findings) checkAccess(ctx context.Context, facts *assess.Facts, etcd Etcd) {
	for m := range facts.Members {
		if m.Answer.Etcd == nil || !m.Answer.Etcd.Linearizable {
			continue
		}
		if err := etcd.CheckRoot(ctx, m.Endpoint); err != nil {
			f.fault("the function cannot change members or save snapshots: "+err.Error(), "give its etcd user the root role, as docs/security.md shows")
		}
		break // the members share their users, so one answer is enough
	}
}

func rank(f report.Finding) int {
	if f.Serious {
		return 0
	}
	return 1
}
