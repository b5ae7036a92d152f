package etcdops

import (
	"context"
	"slices"
	"sync"

	"etcd-usher/hooks/plan"
)

// readLinks asks each serving voter about each of the others. One that has no metrics gives nothing.
func (c *Client) readLinks(ctx context.Context, members []plan.Member) []plan.Link {
	voters := slices.DeleteFunc(slices.Clone(members), func(m plan.Member) bool { return !serves(m) })
	links := make([][]plan.Link, len(voters))
	var wg sync.WaitGroup
	for i, from := range voters {
		wg.Go(func() {
			page, err := c.metrics(ctx, from)
			if err != nil {
				return
			}
			for _, to := range voters {
				if to.ID != from.ID {
					links[i] = append(links[i], plan.Link{From: from.ID, To: to.ID, Connections: page.SumWith("etcd_network_active_peers", label("Remote", to.ID))})
				}
			}
		})
	}
	wg.Wait()
	return slices.Concat(links...)
}
