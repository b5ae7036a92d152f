package etcdops

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"syscall"

	"etcd-usher/hooks/plan"
)

// loginRefused marks an error that is about the function's etcd user or password.
type loginRefused struct{ error }

func (l loginRefused) Unwrap() error { return l.error }

// handshakeFailed goes by the text of Go's errors, since gRPC keeps nothing else of a failed dial. Only this file does.
var handshakeFailed = regexp.MustCompile(`certificate|tls:|x509:`)

// unanswered does the same for the errors of a packet that got no reply.
var unanswered = regexp.MustCompile(`(?i)deadline ?exceeded|timeout|timed out|no route to host|unreachable`)

// failure sorts the error of a probe.
func failure(err error) plan.Failure {
	f := plan.Failure{Kind: plan.NoAnswer, Text: brief(err), Unanswered: unanswered.MatchString(err.Error())}
	if _, ok := errors.AsType[loginRefused](err); ok {
		f.Kind = plan.LoginRefused
	} else if handshakeFailed.MatchString(err.Error()) {
		f.Kind = plan.CertificateRefused
	} else if strings.Contains(err.Error(), syscall.ECONNREFUSED.Error()) {
		f.Kind = plan.PortClosed
	}
	return f
}

func failureAt(port int, err error) plan.Failure {
	f := failure(err)
	f.Text = fmt.Sprintf("port %d: %s", port, f.Text)
	return f
}

var wrapping = regexp.MustCompile(`rpc error: code = \w+ desc = |connection error: desc = |transport: |Error while dialing: |` +
	`authentication handshake failed: |(dial|read|write) tcp \S+ |connect: |read: |\\?"`)

// brief strips the layers around the cause of an error, for a person to read. It drops any URL, too.
func brief(err error) string {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	return wrapping.ReplaceAllString(err.Error(), "")
}
