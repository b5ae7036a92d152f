package scenarios

import (
	"sync"
	"testing"
	"time"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/awsedge"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
)

func TestTheCallsOfAJoinAreMadeTogether(t *testing.T) {
	t.Parallel()
	c := start(t, testenv.Options{Size: 1})
	admissionStored := func(call cloud.Call) bool {
		rec, ok := written(call)
		return ok && rec.InFlight.Kind == plan.Admit
	}
	signed := c.meet(cloud.Op("Sign"), admissionStored)
	welcomed := c.meet(cloud.Op("PutParameter"), cloud.Op("CompleteLifecycleAction"))
	c.Scale(2)
	c.settle(2)

	if !signed() {
		t.Error("the admission was not stored while the certificate was signed")
	}
	if !welcomed() {
		t.Error("the hook was not completed while the endpoints were published")
	}
	c.wantSteps(1, "admit")
}

// meet holds each call of the two kinds until one of the other is under way, but for less time than the function waits.
// met reports whether that has happened.
func (c *cluster) meet(a, b cloud.Matcher) (met func() bool) {
	meeting, done := make(chan struct{}), make(chan struct{})
	end := sync.OnceFunc(func() { close(done) })
	hold := func(send chan<- struct{}, receive <-chan struct{}) cloud.Fault {
		return cloud.Before(func(cloud.Call) {
			select {
			case send <- struct{}{}:
				end()
			case <-receive:
				end()
			case <-done:
			case <-time.After(awsedge.CallTimeout * 3 / 4):
			}
		})
	}
	c.Cloud.Intercept(hold(meeting, nil), byFunction, a)
	c.Cloud.Intercept(hold(nil, meeting), byFunction, b)
	return func() bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	}
}
