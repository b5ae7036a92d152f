//go:build long

package operator

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm/types"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
)

const password = "correct:horse-battery"

// authImage keeps bcrypt from starving the other tests, and an election from taking the place of the handover.
var authImage = machine.Image{Flags: []string{"--bcrypt-cost=4", "--election-timeout=4000"}}

// enableAuth gives the root role to the test's own user and to one more.
func enableAuth(t *testing.T, c *testenv.T, user, password string) {
	t.Helper()
	ctx, etcd := t.Context(), c.Client()
	_, err := etcd.RoleAdd(ctx, "root")
	c.Must(err)
	for name, secret := range map[string]string{"root": "", user: password} {
		_, addErr := etcd.UserAddWithOptions(ctx, name, secret, &clientv3.UserAddOptions{NoPassword: secret == ""})
		_, grantErr := etcd.UserGrantRole(ctx, name, "root")
		c.Must(errors.Join(addErr, grantErr))
	}
	_, err = etcd.AuthEnable(ctx)
	c.Must(err)
}

func growReplaceAndSave(c *testenv.T) {
	checkWrites := c.Write()
	c.Scale(3)
	c.Wait(testenv.Settled(3))
	replace(c, c.Leader(), 3)
	c.Wait(testenv.Logged(`"hand-over"`))
	c.Must(contains(c.Usher("snapshot", "save"), "Saved "))
	checkWrites()
}

func TestLongAuthByCertificate(t *testing.T) {
	testenv.Parallel(t)
	c := testenv.NewCluster(t, testenv.Options{Size: 1, Image: authImage})
	enableAuth(t, c, "etcd-usher", "")
	growReplaceAndSave(c)
}

func TestLongAuthByPassword(t *testing.T) {
	testenv.Parallel(t)
	c := testenv.NewCluster(t, testenv.Options{Size: 1, Image: authImage})
	login := func(value string) {
		c.Must(c.PutParameter(t.Context(), "login", value, types.ParameterTypeSecureString))
	}
	enableAuth(t, c, "keeper", password)
	// A probe needs no role, so only doctor can tell before the next change.
	doctorSays := func(parts ...string) {
		c.Wait(func(_ context.Context, e *testenv.Env) error {
			findings, _ := e.Usher("doctor") // a fault is an exit code
			return contains(findings, parts...)
		})
	}
	doctorSays("etcd's auth is on", "login parameter")
	login("no-colon-in-it")
	c.Wait(statusSays("is not of the form user:password"))
	login("keeper:a-wrong-one")
	const named = "etcd refuses the password of user keeper"
	doctorSays(named)
	_, err := c.Env.Usher("snapshot", "save")
	c.Must(contains(fmt.Sprint(err), named))
	c.Scale(2)
	c.Wait(testenv.Logged(named))
	login("keeper:" + password)
	growReplaceAndSave(c)
	checkNoSecrets(c, password, "a-wrong-one", "no-colon-in-it")
}
