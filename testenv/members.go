package testenv

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"etcd-usher/testenv/cloud"
)

const askTimeout = 2 * time.Second

// Member is an etcd member.
type Member struct {
	ID      uint64
	Name    string // empty until it has started
	Learner bool
	Address netip.Addr
	// Instance is the instance that the member is named after, else the one that
	// had its address when the member was first seen, else empty.
	Instance string
}

// Membership is a member list. A quorum has confirmed it, unless it is from LocalMembers.
type Membership struct {
	ClusterID uint64
	Members   []Member
}

// Voters returns the members that vote.
func (m Membership) Voters() []Member {
	return slices.DeleteFunc(slices.Clone(m.Members), func(m Member) bool { return m.Learner })
}

// Learners returns the others.
func (m Membership) Learners() []Member {
	return slices.DeleteFunc(slices.Clone(m.Members), func(m Member) bool { return !m.Learner })
}

// On returns an instance's member.
func (m Membership) On(instance string) (Member, bool) {
	return m.find(func(m Member) bool { return m.Instance == instance })
}

// Same reports whether both lists have the same members in the same roles.
func (m Membership) Same(other Membership) bool {
	return m.ClusterID == other.ClusterID && sameIDs(m.Voters(), other.Voters()) && sameIDs(m.Learners(), other.Learners())
}

func sameIDs(a, b []Member) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(m Member) bool { return !Membership{Members: b}.has(m.ID) })
}

func (m Membership) has(id uint64) bool {
	return slices.ContainsFunc(m.Members, func(m Member) bool { return m.ID == id })
}

func (m Membership) find(is func(Member) bool) (Member, bool) {
	if n := slices.IndexFunc(m.Members, is); n >= 0 {
		return m.Members[n], true
	}
	return Member{}, false
}

// Members asks etcd itself, on every running instance, and takes the first
// linearizable answer. Without quorum it fails.
func (e *Env) Members(ctx context.Context) (Membership, error) {
	return firstAnswer(ctx, e.running(), e.membersFrom)
}

// Leader returns the member that says it leads.
func (e *Env) Leader(ctx context.Context) (Member, error) {
	return firstAnswer(ctx, e.running(), func(ctx context.Context, i cloud.Instance) (Member, error) {
		list, err := e.membersFrom(ctx, i)
		if err != nil {
			return Member{}, err
		}
		s, err := e.Status(ctx, i)
		if err != nil {
			return Member{}, err
		}
		if m, ok := list.find(func(m Member) bool { return m.ID == s.Leader }); ok && s.Leader == s.Header.MemberId {
			return m, nil
		}
		return Member{}, errors.New("not the leader")
	})
}

// Status asks one instance's etcd about itself.
func (e *Env) Status(ctx context.Context, i cloud.Instance) (s *pb.StatusResponse, err error) {
	err = e.ask(ctx, i.Address, func(conn *grpc.ClientConn) (err error) {
		s, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
		return err
	})
	return s, err
}

func (e *Env) running() []cloud.Instance {
	return slices.DeleteFunc(e.Cloud.Instances(), func(i cloud.Instance) bool {
		return i.Power != cloud.Running || e.Watcher != nil && e.Watcher.ignores(i.ID)
	})
}

// LocalMembers returns the list as one instance's etcd has applied it so far. It needs no quorum.
func (e *Env) LocalMembers(ctx context.Context, i cloud.Instance) (Membership, error) {
	return e.listMembers(ctx, i, &pb.MemberListRequest{})
}

func (e *Env) membersFrom(ctx context.Context, i cloud.Instance) (Membership, error) {
	return e.listMembers(ctx, i, &pb.MemberListRequest{Linearizable: true})
}

func (e *Env) listMembers(ctx context.Context, i cloud.Instance, request *pb.MemberListRequest) (Membership, error) {
	var list Membership
	err := e.ask(ctx, i.Address, func(conn *grpc.ClientConn) error {
		answer, err := pb.NewClusterClient(conn).MemberList(ctx, request)
		if err != nil {
			return err
		}
		list.ClusterID = answer.Header.ClusterId
		for _, m := range answer.Members {
			member := Member{ID: m.ID, Name: m.Name, Learner: m.IsLearner}
			if len(m.PeerURLs) > 0 {
				member.Address = addressOf(m.PeerURLs[0])
			}
			member.Instance = e.owner(member)
			list.Members = append(list.Members, member)
		}
		return nil
	})
	return list, err
}

// owner remembers its answers, because an address may pass to another instance.
func (e *Env) owner(m Member) string {
	if _, ok := e.Cloud.Instance(m.Name); ok {
		return m.Name
	}
	e.etcd.mu.Lock()
	defer e.etcd.mu.Unlock()
	for _, i := range slices.Backward(e.Cloud.Instances()) {
		if e.etcd.owners[m.ID] == "" && i.Address.Unmap() == m.Address {
			e.etcd.owners[m.ID] = i.ID
		}
	}
	return e.etcd.owners[m.ID]
}

// addressOf returns the zero address for a URL whose host is a name.
func addressOf(rawURL string) netip.Addr {
	u, err := url.Parse(rawURL)
	if err != nil {
		return netip.Addr{}
	}
	address, _ := netip.ParseAddr(u.Hostname())
	return address.Unmap()
}

func firstAnswer[T any](ctx context.Context, instances []cloud.Instance, ask func(context.Context, cloud.Instance) (T, error)) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, failures := make(chan T, len(instances)), make(chan error, len(instances))
	for _, i := range instances {
		go func() {
			if answer, err := ask(ctx, i); err != nil {
				failures <- fmt.Errorf("%s: %w", i.ID, err)
			} else {
				answers <- answer
			}
		}()
	}
	err = errors.New("no running instance answers for a quorum")
	for range instances {
		select {
		case answer := <-answers:
			return answer, nil
		case failure := <-failures:
			err = errors.Join(err, failure)
		}
	}
	return none, err
}
