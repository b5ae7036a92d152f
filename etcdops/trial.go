package etcdops

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
)

// renewEvery is well under the 2 s of etcd's shortest lease.
const renewEvery = 500 * time.Millisecond

// ErrLockedOut means that the function could not manage a cluster that was restored from a snapshot.
var ErrLockedOut = errors.New("the function cannot log in to the restored data")

// Trial is a restored etcd that no client can reach yet.
type Trial struct {
	conn *grpc.ClientConn
}

// Generation is what a restored etcd says of itself.
type Generation struct {
	Cluster, Member uint64
	Revision, Size  int64
}

// Try logs in as the function would, clears the alarms that came with the snapshot, and calls use.
// Meanwhile it renews every lease, whose holders cannot.
func Try(ctx context.Context, endpoint string, access Access, use func(context.Context, *Trial) error) error {
	var c Client
	c.Use(access)
	defer c.Close()
	if err := c.CheckRoot(ctx, endpoint); refusesLogin(err) {
		return fmt.Errorf("%w: %w", ErrLockedOut, err)
	} else if err != nil {
		return trialError("log in", err)
	}
	conn, err := c.conn(endpoint)
	if err != nil {
		return err
	}
	t := &Trial{conn: conn}
	renewing, stop := context.WithCancel(ctx)
	defer stop()
	signed := c.sign(renewing, conn) // a stream cannot log in by itself
	// If this fails, a lease may run out. That moves the revision, which the caller checks.
	go func() { _ = t.renewLeases(signed) }()
	if err := t.disarm(ctx); err != nil {
		return err
	}
	return use(ctx, t)
}

func refusesLogin(err error) bool {
	if e, ok := errors.AsType[rpctypes.EtcdError](err); ok && wantsLogin(e) {
		return true
	}
	// A wrong password and a user who has none have only these words in common.
	return err != nil && strings.Contains(err.Error(), "authentication failed")
}

func trialError(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s on the restored etcd: %s", what, brief(err))
}

func (t *Trial) renewLeases(ctx context.Context) error {
	leases := pb.NewLeaseClient(t.conn)
	all, err := leases.LeaseLeases(ctx, &pb.LeaseLeasesRequest{}, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	stream, err := leases.LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	group.Go(func() (err error) {
		for err == nil { // answers that nobody reads would stop the stream
			_, err = stream.Recv()
		}
		return err
	})
	group.Go(func() error {
		for ticks := time.Tick(renewEvery); ctx.Err() == nil; <-ticks {
			for _, lease := range all.Leases {
				if err := stream.Send(&pb.LeaseKeepAliveRequest{ID: lease.ID}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

func (t *Trial) alarms(ctx context.Context) ([]*pb.AlarmMember, error) {
	list, err := pb.NewMaintenanceClient(t.conn).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	return list.GetAlarms(), trialError("list the alarms", err)
}

// disarm clears every alarm. Each names a member of the old cluster, and would hold up the new one for ever.
func (t *Trial) disarm(ctx context.Context) error {
	alarms, err := t.alarms(ctx)
	for _, a := range alarms {
		off := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: a.MemberID, Alarm: a.Alarm}
		if _, err := pb.NewMaintenanceClient(t.conn).Alarm(ctx, off); err != nil {
			return trialError("disarm "+a.Alarm.String(), err)
		}
	}
	return err
}

// Read makes a linearizable read, and returns who answered it.
func (t *Trial) Read(ctx context.Context) (Generation, error) {
	read, err := pb.NewKVClient(t.conn).Range(ctx, &pb.RangeRequest{Key: []byte("any key"), CountOnly: true})
	if err != nil {
		return Generation{}, trialError("read", err)
	}
	status, err := pb.NewMaintenanceClient(t.conn).Status(ctx, &pb.StatusRequest{})
	h := read.Header
	return Generation{Cluster: h.ClusterId, Member: h.MemberId, Revision: h.Revision, Size: status.GetDbSize()}, trialError("get the status", err)
}

// Write shows that etcd takes a write and raises no alarm. A lease passes the same quota as a key, but uses no revision.
func (t *Trial) Write(ctx context.Context) error {
	leases := pb.NewLeaseClient(t.conn)
	lease, err := leases.LeaseGrant(ctx, &pb.LeaseGrantRequest{TTL: 60})
	if err == nil {
		_, err = leases.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease.ID})
	}
	if err != nil {
		return trialError("write", err)
	}
	alarms, err := t.alarms(ctx)
	if len(alarms) > 0 {
		return fmt.Errorf("the restored etcd raises the alarm %s", alarms[0].Alarm)
	}
	return err
}

// AwaitCompaction returns when etcd has deleted the history that the restore marked as compacted.
func (t *Trial) AwaitCompaction(ctx context.Context) error {
	now, err := t.Read(ctx)
	if err != nil {
		return err
	}
	// etcd began that compaction as it started. It refuses a repeat, but only once the first has ended.
	_, err = pb.NewKVClient(t.conn).Compact(ctx, &pb.CompactionRequest{Revision: now.Revision, Physical: true})
	if errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
		return nil
	}
	return trialError("compact", err)
}
