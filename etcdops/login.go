package etcdops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
)

// How long a member is given to apply another's login, before we log in again.
const (
	tokenTries = 25
	tokenPause = 10 * time.Millisecond
)

var needLogin = []error{rpctypes.ErrUserEmpty, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrPermissionDenied, rpctypes.ErrUserNotFound}

// withLogin logs in when etcd asks for it, so a login that is set early does no harm. Its signature is gRPC's.
func (c *Client) withLogin(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	if _, isLogin := req.(*pb.AuthenticateRequest); isLogin {
		return call(ctx, method, req, reply, conn, opts...)
	}
	try := func() error { return call(c.sign(ctx, conn), method, req, reply, conn, opts...) }
	if err := try(); !wantsLogin(err) {
		return err
	}
	for {
		issuer, err := c.login(ctx, conn)
		if err != nil {
			return err
		}
		err = try()
		if issuer == nil || issuer == conn || !tokenIsUnknown(err) {
			return asRefusal(err)
		}
		// The member has yet to apply another's login. If a snapshot takes it past that, it needs the next one.
		for range tokenTries {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(tokenPause):
			}
			if err = try(); !tokenIsUnknown(err) {
				return asRefusal(err)
			}
		}
	}
}

func tokenIsUnknown(err error) bool {
	return errors.Is(rpctypes.Error(err), rpctypes.ErrInvalidAuthToken)
}

// asRefusal marks an error that a login has not mended.
func asRefusal(err error) error {
	if !wantsLogin(err) {
		return err
	}
	return loginRefused{fmt.Errorf("etcd's auth is on and refuses the function (%w): give the root role to its certificate's name, or to the user in the login parameter", rpctypes.Error(err))}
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

// sign adds the token that is kept for a connection's member.
func (c *Client) sign(ctx context.Context, conn *grpc.ClientConn) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if token := c.tokens[conn.Target()]; token != "" {
		return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
	}
	return ctx
}

// login gets a token for one member, and returns who issued it. That is nil if the function has no user.
//
// A member refuses a token until it has applied the login, and only the issuer is sure to have. So each is
// asked for its own, and none waits for another's. A learner refuses logins, and has to use a voter's token.
func (c *Client) login(ctx context.Context, member *grpc.ClientConn) (issuer *grpc.ClientConn, err error) {
	c.mu.Lock()
	access, others := c.access, slices.Collect(maps.Values(c.conns))
	c.mu.Unlock()
	if access.User == "" {
		return nil, nil
	}
	for _, conn := range append([]*grpc.ClientConn{member}, slices.DeleteFunc(others, func(conn *grpc.ClientConn) bool { return conn == member })...) {
		if conn != member && conn.GetState() != connectivity.Ready {
			continue
		}
		var out *pb.AuthenticateResponse
		out, err = pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: access.User, Password: access.Password})
		if err == nil {
			c.mu.Lock()
			c.tokens[member.Target()] = out.Token
			c.mu.Unlock()
			return conn, nil
		}
		if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthFailed) {
			return nil, loginRefused{fmt.Errorf("etcd refuses the password of user %s (%w): correct the login parameter", access.User, rpctypes.ErrAuthFailed)}
		}
	}
	return nil, err
}
