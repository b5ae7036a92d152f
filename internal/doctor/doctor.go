// Package doctor finds what would hurt a cluster later, and says how to put each thing right.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/decide"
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

// Examine checks the groups and the cluster. Serious findings come first.
func Examine(ctx context.Context, s *settings.Function, asg *groups.Groups, d *decide.Decision) []report.Finding {
	f := findings{}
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
	slices.SortStableFunc(f, func(a, b report.Finding) int { return rank(a) - rank(b) })
	return f
}

// Access checks that the function may change the cluster, which otherwise shows only at the next change.
func Access(ctx context.Context, facts *assess.Facts, checkRoot func(ctx context.Context, endpoint string) error) []report.Finding {
	f := findings{}
	for m := range facts.Members {
		if m.Answer.Etcd == nil || !m.Answer.Etcd.Linearizable {
			continue
		}
		if err := checkRoot(ctx, m.Endpoint); err != nil {
			f.fault("the function cannot change members or save snapshots: "+err.Error(), "give its etcd user the root role, as docs/security.md shows")
		}
		break // the members share their users, so one answer is enough
	}
	return f
}

func rank(f report.Finding) int {
	if f.Serious {
		return 0
	}
	return 1
}
