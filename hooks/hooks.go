// Package hooks is the function's loop: observe, decide, apply one step, and again until nothing is open.
// It reaches the world only through the interfaces below, so it also runs against a model on a virtual clock.
package hooks

import (
	"context"
	"log/slog"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/decide"
)

// Cloud is Auto Scaling, EC2 and Parameter Store.
type Cloud interface {
	// Describe also covers the named instances, which no group may list any more.
	// With an error it returns what it did learn, so that heartbeats go on.
	Describe(ctx context.Context, named []string) (plan.Cloud, error)
	// Heartbeat and Complete return plan.ErrNoOpenHook if that hook does not hold the instance.
	Heartbeat(ctx context.Context, in plan.Instance, hook plan.Transition) error
	Complete(ctx context.Context, in plan.Instance, hook plan.Transition, result plan.Kind) error
	MarkUnhealthy(ctx context.Context, instance string) error
	Publish(ctx context.Context, endpoints string) error
}

// Etcd is the members and the nodes.
type Etcd interface {
	// Survey asks the instances, the seed endpoints and the members that they name.
	Survey(ctx context.Context, q plan.Question) plan.Survey
	// Await sleeps, but may end early if a node has come up.
	Await(ctx context.Context, d time.Duration)
	// Apply takes a step on etcd or a node. After a membership change it returns the new list.
	Apply(ctx context.Context, step plan.Step) ([]plan.Member, error)
}

// Store holds the record. A missing record is the zero Record with an empty tag.
type Store interface {
	Load(ctx context.Context) (rec plan.Record, tag string, err error)
	// Save returns record.ErrConflict unless the stored version still has the given tag.
	Save(ctx context.Context, rec plan.Record, tag string) (newTag string, err error)
}

// Snapshots is the bucket's copies of the database.
type Snapshots interface {
	List(ctx context.Context) (plan.Bucket, error)
	Delete(ctx context.Context, name string) error
}

// Tasks is all that the loop does at the same time as something else.
type Tasks interface {
	// Start runs a long step in the background, so that heartbeats, the lease and other steps go on.
	Start(ctx context.Context, step plan.Step) Task
	// Together makes one or more calls, and returns when all have.
	Together(calls ...func())
}

// Task is one long step.
type Task interface {
	// Outcome does not wait.
	Outcome() (outcome plan.Outcome, ended bool)
	Stop()
}

// Clock tells and passes the time.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration)
}

// Usher ties the loop to one cluster for one invocation.
type Usher struct {
	Policy    plan.Policy
	Planner   decide.Planner
	Cloud     Cloud
	Etcd      Etcd
	Store     Store
	Snapshots Snapshots
	Tasks     Tasks
	Clock     Clock
	Log       *slog.Logger
	// Name tells this invocation from every other.
	Name string
	// FirstLook, if set, is shown how a run found things.
	FirstLook func(*decide.Decision)
	// LastLines, if set, saves the log of an instance that a step gives up. It must return within about two seconds.
	LastLines func(context.Context, decide.Permitted)
}
