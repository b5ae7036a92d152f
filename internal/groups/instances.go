package groups

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"etcd-usher/hooks/plan"
	"etcd-usher/internal/awsedge"
)

// retryAlone is how often an instance that fails the call for all is asked about by itself.
const retryAlone = 3 * time.Second

// setback is what EC2 last said of one instance that it would not describe.
type setback struct {
	at      time.Time
	power   plan.Power
	unknown string
}

// locate adds what EC2 knows. An instance that it cannot describe keeps PowerUnknown.
func (g *Groups) locate(ctx context.Context, instances []plan.Instance) {
	var together, alone []*plan.Instance
	for i := range instances {
		in := &instances[i]
		switch last, failed := g.setbacks[in.ID]; {
		case !failed:
			together = append(together, in)
		case last.power == plan.Gone && in.Lifecycle == "" || last.power != plan.Gone && time.Since(last.at) < retryAlone:
			in.Power, in.EC2Error = last.power, last.unknown
		default:
			alone = append(alone, in)
		}
	}
	err := g.describeInstances(ctx, together)
	for _, in := range together {
		switch code := awsedge.Code(err); {
		case in.Power != plan.PowerUnknown:
		case code == "RequestLimitExceeded" || code == "UnauthorizedOperation":
			in.EC2Error = unknown(err)
		default: // one forgotten id, or one in a zone that is down, fails the call for all
			alone = append(alone, in)
		}
	}
	var wg sync.WaitGroup
	for _, in := range alone {
		wg.Go(func() { g.locateAlone(ctx, in) })
	}
	wg.Wait()
	for _, in := range alone {
		if delete(g.setbacks, in.ID); in.Power == plan.PowerUnknown || in.Power == plan.Gone {
			g.setbacks[in.ID] = setback{time.Now(), in.Power, in.EC2Error}
		}
	}
}

func (g *Groups) locateAlone(ctx context.Context, in *plan.Instance) {
	err := g.describeInstances(ctx, []*plan.Instance{in})
	switch {
	case in.Power != plan.PowerUnknown:
	case in.Lifecycle == "" && (err == nil || awsedge.Code(err) == "InvalidInstanceID.NotFound"):
		// EC2 forgets a terminated instance within the hour, and then answers with either nothing
		// or this error. One that a group lists is merely too new.
		in.Power = plan.Gone
	default:
		in.EC2Error = unknown(err)
	}
}

func unknown(err error) string {
	return "EC2 does not describe it: " + cmp.Or(awsedge.Code(err), "no answer")
}

func (g *Groups) describeInstances(ctx context.Context, instances []*plan.Instance) error {
	if len(instances) == 0 {
		return nil // a call without ids would describe the whole account
	}
	ctx, cancel := context.WithTimeout(ctx, awsedge.CallTimeout/2)
	defer cancel()
	var ids []string
	for _, in := range instances {
		ids = append(ids, in.ID)
	}
	pages := ec2.NewDescribeInstancesPaginator(g.ec2, &ec2.DescribeInstancesInput{InstanceIds: ids})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, r := range page.Reservations {
			for _, described := range r.Instances {
				if i := slices.Index(ids, aws.ToString(described.InstanceId)); i >= 0 && described.State != nil {
					fill(instances[i], &described)
				}
			}
		}
	}
	return nil
}

func fill(in *plan.Instance, d *types.Instance) {
	switch d.State.Name {
	case types.InstanceStateNamePending, types.InstanceStateNameRunning:
		in.Power = plan.Running
	case types.InstanceStateNameStopping, types.InstanceStateNameStopped:
		in.Power = plan.Stopped
	case types.InstanceStateNameShuttingDown, types.InstanceStateNameTerminated:
		in.Power = plan.Gone
	}
	if d.Placement != nil {
		in.Zone = aws.ToString(d.Placement.AvailabilityZone)
	}
	in.Addrs = addresses(d)
	in.Spot = d.InstanceLifecycle == types.InstanceLifecycleTypeSpot
	in.Drained, in.Ready = hasTag(d, plan.DrainedTag), hasTag(d, plan.ReadyTag)
}

func hasTag(d *types.Instance, key string) bool {
	return slices.ContainsFunc(d.Tags, func(t types.Tag) bool { return aws.ToString(t.Key) == key })
}

// addresses puts first the one that instance metadata gives a node: the primary
// interface's IPv4 address, or its IPv6 address if it has none.
func addresses(d *types.Instance) (all []netip.Addr) {
	add := func(s *string) {
		if addr, err := netip.ParseAddr(aws.ToString(s)); err == nil && !slices.Contains(all, addr.Unmap()) {
			all = append(all, addr.Unmap())
		}
	}
	add(d.PrivateIpAddress)
	add(d.Ipv6Address)
	slices.SortFunc(d.NetworkInterfaces, func(a, b types.InstanceNetworkInterface) int { return cmp.Compare(position(a), position(b)) })
	for _, n := range d.NetworkInterfaces {
		add(n.PrivateIpAddress)
		for _, a := range n.Ipv6Addresses {
			add(a.Ipv6Address)
		}
		for _, a := range n.PrivateIpAddresses {
			add(a.PrivateIpAddress)
		}
	}
	return all
}

func position(n types.InstanceNetworkInterface) int32 {
	if n.Attachment == nil {
		return 1 << 30
	}
	return aws.ToInt32(n.Attachment.NetworkCardIndex)<<16 + aws.ToInt32(n.Attachment.DeviceIndex)
}
