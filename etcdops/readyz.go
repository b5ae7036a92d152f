package etcdops

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"etcd-usher/hooks/plan"
)

const (
	// readyzEvery spares the API servers: each /readyz asks etcd, and a run may look twenty times a second.
	readyzEvery = 500 * time.Millisecond
	// readyzLife is how long an answer stands in for one that is on its way.
	readyzLife = 3 * time.Second
)

// anonymous sends no credentials and checks none. An API server's certificate is from a CA that the function does not have.
var anonymous = &http.Transport{
	DialContext:       dialer.DialContext,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
	DisableKeepAlives: true,
}

// apiServers asks in the background, so that a port which drops packets holds up only the first look of a run.
type apiServers struct {
	mu         sync.Mutex
	byInstance map[string]*apiServer // not by address, which may pass to another instance
}

type apiServer struct {
	answer   plan.Readyz
	answered time.Time
	asking   chan struct{} // closed when the question has ended; nil while none is open
}

// ask puts the question to each running instance whose answer is due. The function returned gives the answers.
func (a *apiServers) ask(ctx context.Context, instances []plan.Instance) (collect func() map[string]plan.Readyz) {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := map[string]*apiServer{}
	var awaited []chan struct{}
	for _, in := range instances {
		if in.Power != plan.Running || len(in.Addrs) == 0 {
			continue
		}
		s := a.byInstance[in.ID]
		if s == nil {
			s = new(apiServer)
		}
		running[in.ID] = s
		if s.asking == nil && time.Since(s.answered) > readyzEvery {
			s.asking = make(chan struct{})
			go a.refresh(context.WithoutCancel(ctx), s, in.Addrs[0])
		}
		if time.Since(s.answered) > readyzLife {
			awaited = append(awaited, s.asking)
		}
	}
	a.byInstance = running
	return func() map[string]plan.Readyz {
		for _, ended := range awaited {
			<-ended
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		answers := map[string]plan.Readyz{}
		for id, s := range running {
			answers[id] = s.answer
		}
		return answers
	}
}

func (a *apiServers) refresh(ctx context.Context, s *apiServer, addr netip.Addr) {
	answer := readyz(ctx, plan.URL("https", addr, plan.APIServerPort))
	a.mu.Lock()
	defer a.mu.Unlock()
	close(s.asking)
	s.answer, s.answered, s.asking = answer, time.Now(), nil
}

func readyz(ctx context.Context, server string) plan.Readyz {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server+"/readyz", nil)
	if err != nil {
		return plan.ReadyzSilent
	}
	resp, err := anonymous.RoundTrip(req) // which follows no redirect
	if errors.Is(err, syscall.ECONNREFUSED) {
		return plan.ReadyzClosed
	} else if err != nil {
		return plan.ReadyzSilent
	}
	defer resp.Body.Close()
	// Some other server on the port may answer 200 to anything.
	switch body, _ := io.ReadAll(io.LimitReader(resp.Body, 16)); {
	case resp.StatusCode == http.StatusOK && string(body) == "ok":
		return plan.ReadyzOK
	case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusForbidden:
		return plan.ReadyzRefused
	case resp.StatusCode == http.StatusInternalServerError:
		return plan.ReadyzFailing
	}
	// That takes in the 503 of a proxy before an API server, which does not show that one will ever tell us.
	return plan.ReadyzSilent
}
