package operator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"etcd-usher/etcdops"
	"etcd-usher/hooks/plan"
	"etcd-usher/internal/settings"
	"etcd-usher/testenv"
	"etcd-usher/testenv/cloud"
	"etcd-usher/testenv/machine"
)

// loneMember is a cluster of one that knows nothing of etcd-usher. Its flags win over the usual ones.
func loneMember(t *testing.T, ca *ownCA, o testenv.Options, flags ...string) *testenv.T {
	t.Helper()
	group := testenv.NewGroup(testenv.DefaultGroup, 1)
	group.Hooks = nil
	o.Groups, o.Schedule = []cloud.Group{group}, testenv.NoSchedule
	o.Setup = func(e *testenv.Env) error {
		e.Rack.SetImage(loneImage(e, ca, flags...))
		return nil
	}
	c := testenv.New(t, ca.options(t, o))
	c.Wait(testenv.InService(1), testenv.Voters(1))
	c.Rack.SetImage(ca.image())
	c.Must(c.Cloud.UpdateGroup(c.Group, func(g *cloud.Group) { g.Hooks = testenv.NewGroup("", 0).Hooks }))
	return c
}

// loneImage replaces {address} in its flags, and {spare} with a loopback address that no instance has.
func loneImage(e *testenv.Env, ca *ownCA, flags ...string) machine.Image {
	return machine.Image{Prepare: ca.equip, Command: func(m *machine.Machine) []string {
		host := m.Address.String()
		own := strings.NewReplacer("{address}", host, "{spare}", spareAddress(e).String())
		return append(etcdCommand(e, m, "alpha", host, "new", []string{"alpha=" + peerURL(host)}), strings.Fields(own.Replace(strings.Join(flags, " ")))...)
	}}
}

func peersAt(url string) []string {
	return []string{"--initial-advertise-peer-urls=" + url, "--initial-cluster=alpha=" + url}
}

// usherSays holds once a command prints every part, whatever its exit code.
func usherSays(command string, parts ...string) testenv.Condition {
	return func(_ context.Context, e *testenv.Env) error {
		out, err := e.Usher(strings.Fields(command)...)
		if err != nil {
			out += err.Error()
		}
		return contains(strings.Join(strings.Fields(out), " "), parts...)
	}
}

// adoptDespite adopts the cluster, and sees that the dry run, the adoption and doctor all say the parts.
func adoptDespite(c *testenv.T, parts ...string) {
	c.Wait(usherSays("adopt --dry-run", append(parts, "1 of 1 voters healthy")...))
	c.Wait(usherSays("adopt --yes", append(parts, "Adopted")...))
	c.Wait(usherSays("doctor", parts...))
	c.Function.SetSchedule(time.Second)
}

// checkNotAdmitted launches an instance, and sees that it is told why it waits and takes no place in the cluster.
func checkNotAdmitted(t *testing.T, c *testenv.T, parts ...string) {
	t.Helper()
	c.Scale(2)
	c.Wait(statusSays(parts...))
	c.Wait(runsAgain(c))
	if list := c.Members(); len(list.Members) != 1 {
		t.Errorf("the instance was admitted: %+v", list)
	}
}

func TestAdoptSaysWhatKeepsJoinersFromThePeers(t *testing.T) {
	for name, test := range map[string]struct {
		flags []string
		says  string
	}{
		"plain HTTP": {append(peersAt("http://{address}:2380"), "--listen-peer-urls=http://{address}:2380"), "a joiner would use https"},
		"loopback":   {peersAt("https://{spare}:2380"), "which no other machine can reach"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Parallel(t)
			ca := newCA()
			c := loneMember(t, ca, testenv.Options{}, test.flags...)
			adoptDespite(c, test.says, "etcdctl member update")
			checkNotAdmitted(t, c, test.says)

			// Once that advice is taken, the instance that has waited joins.
			m := c.Machine(first(c).ID)
			_, err := c.Client().MemberUpdate(t.Context(), c.Members().Members[0].ID, []string{peerURL(m.Address.String())})
			c.Must(err)
			c.Usher("pause")
			m.SetImage(loneImage(c.Env, ca))
			m.StopService()
			m.StartService()
			c.Usher("resume")
			c.Wait(testenv.Settled(2))
		})
	}
}

// Go sends no query for a name under .onion.
func TestAMemberServesWhateverClientURLItAdvertises(t *testing.T) {
	for name, url := range map[string]string{
		"unknown name": "https://alpha.onion:2379", "closed port": "https://{address}:4001", "loopback": "https://{spare}:2379",
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Parallel(t)
			c := loneMember(t, newCA(), testenv.Options{}, "--advertise-client-urls="+url)
			own := "https://" + first(c).Address.String() + ":2379"
			adoptDespite(c, "--advertise-client-urls="+own)
			c.Wait(runsAgain(c), statusSays(`"condition":"healthy"`))
			if list := c.Endpoints(); !slices.Equal(list, []string{own}) {
				t.Errorf("the endpoints are %v", list)
			}
			replace(c, first(c).ID, 1)
		})
	}
}

func TestAdoptNamesAPeerURLThatJoinersMayNotReach(t *testing.T) {
	testenv.Parallel(t)
	c := loneMember(t, newCA(), testenv.Options{}, peersAt("https://alpha.onion:7001")...)
	adoptDespite(c, "the function cannot resolve", "reach port 7001")
}

func TestAJoinerWhoseQuotaIsTooSmallIsNotAdmitted(t *testing.T) {
	testenv.Parallel(t)
	ca := newCA()
	c := loneMember(t, ca, testenv.Options{}, "--quota-backend-bytes=8589934592")
	adoptDespite(c, "a quota of 8.0 GiB", "--quota-backend-bytes=8589934592")
	small := ca.image()
	small.Flags = append(small.Flags, "--quota-backend-bytes=4096")
	c.Rack.SetImage(small)
	checkNotAdmitted(t, c, "its quota of 4.0 KiB")
}

func TestMetricsThatCannotBeReadAreNamed(t *testing.T) {
	flags := []string{"--listen-client-http-urls=https://{address}:2382", "--listen-metrics-urls=http://{address}:2381"}
	t.Run("on the client port", func(t *testing.T) {
		testenv.Parallel(t)
		adoptDespite(loneMember(t, newCA(), testenv.Options{}, flags...), "cannot read the metrics", "USHER_METRICS_URL")
	})
	t.Run("but not where the setting says", func(t *testing.T) {
		testenv.Parallel(t)
		c := loneMember(t, newCA(), testenv.Options{Settings: []string{"USHER_METRICS_URL=http://{address}:2381/metrics"}}, flags...)
		adoptDespite(c)
		if findings := c.Usher("doctor"); strings.Contains(findings, "metrics") {
			t.Error(findings)
		}
	})
}

func TestPeersAreAskedWhereTheSettingSays(t *testing.T) {
	testenv.Parallel(t)
	c := testenv.NewCluster(t, testenv.Options{Size: 3, TLS: "off", Image: machine.Image{Flags: []string{"--listen-client-http-urls=http://{address}:2382"}}})
	c.Usher("pause")
	c.Machine(c.Followers()[0]).StopService()
	s := must(settings.ForFunction(func(name string) string {
		return map[string]string{"USHER_CLUSTER": "c", "USHER_GROUPS": "g", "USHER_BUCKET": "bucket", "USHER_METRICS_URL": "http://{address}:2381/metrics"}[name]
	}))
	peersAnswer := func(ctx context.Context, url settings.MetricsURL) bool {
		etcd := etcdops.Client{MetricsURL: url}
		etcd.Use(etcdops.Access{})
		defer etcd.Close()
		return slices.ContainsFunc(etcd.Survey(ctx, plan.Question{Seeds: c.Endpoints()}).Members, func(m plan.Member) bool { return m.Traffic.Complete })
	}
	c.Wait(func(ctx context.Context, _ *testenv.Env) error {
		if !peersAnswer(ctx, s.MetricsURL) {
			return errors.New("the peers' counters were not read")
		}
		return nil
	})
	if peersAnswer(t.Context(), settings.MetricsURL{}) {
		t.Error("the client port has metrics, so this proves nothing")
	}
}

func TestAdoptRefusesAClusterThatItWouldTakeForDown(t *testing.T) {
	testenv.Parallel(t)
	ca := newCA()
	c := staticCluster(t, ca)
	for _, i := range c.Cloud.Instances()[1:] { // the peers keep the connections that they have
		c.Must(ca.write(c.Machine(i.ID).Dir, "member", "127.0.0.1"))
	}
	c.Wait(usherSays("adopt --dry-run", "has a quorum, but only 1 of its 3 voters", "certificate is valid for 127.0.0.1"))
	if out, err := c.Env.Usher("adopt", "--yes"); err == nil {
		t.Error(out)
	}
}
