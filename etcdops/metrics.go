package etcdops

import (
	"context"
	"fmt"

	"etcd-usher/internal/gauges"
)

// Metrics reads the metrics of the member that has a client URL, from where a survey would.
func (c *Client) Metrics(ctx context.Context, endpoint string) (gauges.Page, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	web, _ := c.web()
	base := c.MetricsURL.Of(endpoint)
	page, err := gauges.Read(ctx, web, base)
	if err != nil {
		return "", fmt.Errorf("%s/metrics: %s", base, brief(err))
	}
	return page, nil
}
