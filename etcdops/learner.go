package etcdops

import (
	"context"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"etcd-usher/hooks/plan"
)

// followPatience is how long a learner may take to apply a new entry. It allows for a few round trips between zones.
const followPatience = 500 * time.Millisecond

// followLearners has the cluster commit an entry, and reads each answering learner's applied index again.
// A list of the alarms goes through raft, and changes nothing.
func (c *Client) followLearners(ctx context.Context, s *plan.Survey) {
	voter := slices.IndexFunc(s.Members, func(m plan.Member) bool { return m.Answer.Etcd != nil && m.Answer.Etcd.Linearizable })
	for i := range s.Members {
		m := &s.Members[i]
		if !m.Learner || m.Answer.Etcd == nil || voter < 0 {
			continue
		}
		m.AppliedLater = c.appliedLater(ctx, s.Members[voter].Endpoint, m)
	}
}

func (c *Client) appliedLater(ctx context.Context, voter string, learner *plan.Member) (index uint64) {
	ctx, cancel := context.WithTimeout(ctx, followPatience)
	defer cancel()
	if conn, err := c.conn(voter); err == nil {
		// If this fails, the index may move all the same, through the clients' own writes.
		_, _ = pb.NewMaintenanceClient(conn).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	}
	conn, err := c.conn(learner.Endpoint)
	for pause := time.Millisecond; err == nil; pause *= 2 {
		var status *pb.StatusResponse
		if status, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{}); err != nil {
			break
		}
		if index = status.RaftAppliedIndex; index > learner.Answer.Etcd.Applied {
			break
		}
		time.Sleep(min(pause, followPatience/10))
	}
	return index
}
