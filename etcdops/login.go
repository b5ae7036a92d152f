package etcdops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
)

var needLogin = []error{rpctypes.ErrUserEmpty, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrPermissionDenied, rpctypes.ErrUserNotFound}

// withLogin logs in when etcd asks for it, so a login that is set early does no harm. Its signature is gRPC's.
func (c *Client) withLogin(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if _, isLogin := req.(*pb.AuthenticateRequest); isLogin {
		return call(ctx, method, req, reply, conn, opts...)
	}
	signed, token := c.sign(ctx)
	err := call(signed, method, req, reply, conn, opts...)
	if !wantsLogin(err) {
		return err
	}
	if err := c.login(ctx, conn, token); err != nil {
		return err
	}
	signed, _ = c.sign(ctx)
	if err = call(signed, method, req, reply, conn, opts...); wantsLogin(err) {
		return loginRefused{fmt.Errorf("etcd's auth is on and refuses the function (%w): give the root role to its certificate's name, or to the user in the login parameter", rpctypes.Error(err))}
	}
	return err
}

// CheckRoot fails if a member would refuse us a change or a snapshot. A probe needs less, so it does not show that.
func (c *Client) CheckRoot(ctx context.Context, endpoint string) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	conn, err := c.conn(endpoint)
	if err == nil {
		_, err = pb.NewAuthClient(conn).RoleList(ctx, &pb.AuthRoleListRequest{})
	}
	return err
}

func wantsLogin(err error) bool { return err != nil && slices.Contains(needLogin, rpctypes.Error(err)) }

func (c *Client) sign(ctx context.Context) (signed context.Context, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.token == "" {
		return ctx, ""
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, c.token), c.token
}

// login replaces a token that did not work. A learner refuses logins, but accepts a voter's token.
func (c *Client) login(ctx context.Context, first *grpc.ClientConn, stale string) error {
	c.loginMu.Lock()
	defer c.loginMu.Unlock()
	c.mu.Lock()
	access, token, others := c.access, c.token, slices.Collect(maps.Values(c.conns))
	c.mu.Unlock()
	if access.User == "" || token != stale {
		return nil
	}
	var err error
	for _, conn := range append([]*grpc.ClientConn{first}, others...) {
		if conn != first && conn.GetState() != connectivity.Ready {
			continue
		}
		var out *pb.AuthenticateResponse
		out, err = pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: access.User, Password: access.Password})
		if err == nil {
			c.mu.Lock()
			c.token = out.Token
			c.mu.Unlock()
			return nil
		}
		if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthFailed) {
			return loginRefused{fmt.Errorf("etcd refuses the password of user %s (%w): correct the login parameter", access.User, rpctypes.ErrAuthFailed)}
		}
	}
	return err
}
