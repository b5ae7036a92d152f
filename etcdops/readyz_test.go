package etcdops

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"etcd-usher/hooks/plan"
)

func TestOnlyAnAPIServersOwnWordIsReady(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   plan.Readyz
	}{
		{http.StatusOK, "ok", plan.ReadyzOK},
		{http.StatusInternalServerError, "[-]etcd failed", plan.ReadyzFailing},
		{http.StatusUnauthorized, "{}", plan.ReadyzRefused},
		{http.StatusForbidden, "{}", plan.ReadyzRefused},
		{http.StatusOK, "<html>", plan.ReadyzSilent},
		{http.StatusServiceUnavailable, "starting", plan.ReadyzSilent},
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		if got := readyz(t.Context(), server.URL); got != c.want {
			t.Errorf("%d %q: got %d, want %d", c.status, c.body, got, c.want)
		}
		server.Close()
		if got := readyz(t.Context(), server.URL); got != plan.ReadyzClosed {
			t.Errorf("a closed port: got %d", got)
		}
	}
}
