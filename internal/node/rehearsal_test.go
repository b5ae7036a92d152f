package node_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"etcd-usher/internal/settings"
	"etcd-usher/internal/ticket"
	"etcd-usher/testenv"
	"etcd-usher/testenv/machine"
)

// secret stands in every URL and password, and must never come back.
const secret = "s3cr3t"

func save(t *testing.T, etcd *clientv3.Client) []byte {
	stream := must(etcd.Snapshot(within(t)))
	defer stream.Close()
	return must(io.ReadAll(stream))
}

// rehearsalOf serves a snapshot, and returns a ticket that stages it.
func rehearsalOf(t *testing.T, snapshot []byte) ticket.Ticket {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(snapshot) }))
	t.Cleanup(server.Close)
	return ticket.Ticket{Kind: ticket.Rehearse, Token: rand.Text(), SnapshotURL: server.URL + "/?signature=" + secret, SnapshotSize: int64(len(snapshot)), Stage: true}
}

func (n *node) passes(t ticket.Ticket) ticket.Rehearsal {
	n.t.Helper()
	n.send(t)
	r := n.outcome()
	if r.Problem != "" || r.Token != t.Token || r.Staged != t.Stage || n.has("staged") != t.Stage {
		n.t.Fatalf("the rehearsal did not pass as asked: %+v", r)
	}
	return r
}

// blame says whose fault a failure is.
type blame bool

const theSnapshot, theNode blame = true, false

func (n *node) fails(t ticket.Ticket, whose blame, words string) {
	n.t.Helper()
	n.send(t)
	r := n.outcome()
	n.t.Log(r.Problem)
	if !strings.Contains(r.Problem, words) || blame(r.BadSnapshot) != whose || r.Staged || n.has("staged") {
		n.t.Errorf("got %+v; want %q, and BadSnapshot %t", r, words, whose)
	}
	if strings.Contains(r.Problem+n.Log(), secret) {
		n.t.Error("a secret is in the problem or the log")
	}
}

// cutOver replaces the running member with the staged data, and checks that it is what the rehearsal reported.
func (n *node) cutOver(r ticket.Rehearsal) *clientv3.Client {
	n.t.Helper()
	if n.hello().State == ticket.Running {
		n.send(ticket.Ticket{Kind: ticket.Reset})
	}
	etcd := n.start(ticket.Restore, r.Token)
	list, revision := must(etcd.MemberList(within(n.t))), must(etcd.Get(within(n.t), "k")).Header.Revision
	if h := list.Header; h.ClusterId != r.Cluster || h.MemberId != r.Member || revision != r.Revision {
		n.t.Errorf("etcd is %v at revision %d, but the rehearsal said %+v", h, revision, r)
	}
	if m := list.Members; len(m) != 1 || !slices.Equal(m[0].ClientURLs, []string{n.url(ticket.ClientPort)}) || !slices.Equal(m[0].PeerURLs, []string{n.url(ticket.PeerPort)}) {
		n.t.Errorf("the members are %v", m)
	}
	if n.hello().Rehearsal.Staged {
		n.t.Error("data that is in use is still called staged")
	}
	return etcd
}

// valueOfK reads the key "k", which every story uses.
func valueOfK(t *testing.T, etcd *clientv3.Client) string {
	if kvs := must(etcd.Get(within(t), "k")).Kvs; len(kvs) > 0 {
		return string(kvs[0].Value)
	}
	return ""
}

// stories are told on the linked etcd in the normal suite, and on each release in the long one.
var stories = map[string]func(*testing.T, machine.Image){
	"rollback": rollback, "faults": faults, "alarms and quota": alarmsAndQuota, "logins": logins,
	"bad flags": badFlags, "leases": leasesOutlastACompaction, "flush": flushUnderLoad, "election": noElectionWait,
}

func tell(t *testing.T, image machine.Image) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			testenv.Parallel(t)
			story(t, image)
		})
	}
}

func TestOnRealEtcd(t *testing.T) { tell(t, machine.Image{}) }

func rollback(t *testing.T, image machine.Image) {
	n := tlsNode(t, image)
	etcd := n.start(ticket.Found, "old")
	must(etcd.Put(within(t), "k", "saved"))
	rehearse := rehearsalOf(t, save(t, etcd))
	must(etcd.Put(within(t), "k", "later"))
	before := n.hello()
	if before.Etcdutl != before.Version {
		t.Errorf("etcd is %s and etcdutl is %q", before.Version, before.Etcdutl)
	}

	rehearse.SnapshotRevision, rehearse.RevisionFloor = 2, 5000
	r := n.passes(rehearse)
	if after := n.hello(); r.Revision != 5000 || after.Nonce != before.Nonce || valueOfK(t, etcd) != "later" {
		t.Fatalf("the member was disturbed, or the floor was missed: %+v", after)
	}
	if n.send(rehearse); n.hello().Rehearsal != r {
		t.Error("a repeat changed the rehearsal")
	}
	if n.offer(ticket.Ticket{Kind: ticket.Restore, Token: r.Token}) == nil {
		t.Error("a running member was restored over")
	}
	if etcd = n.cutOver(r); valueOfK(t, etcd) != "saved" {
		t.Error("the snapshot's value is not back")
	}

	// With no write since, and then with the newest keys compacted away: no revision may repeat.
	again := rehearsalOf(t, save(t, etcd))
	if again.Stage = false; n.passes(again).Revision != 5001 {
		t.Errorf("a restored cluster's snapshot gave %+v", n.hello().Rehearsal)
	}
	for range 3 {
		must(etcd.Put(within(t), "gone", ""))
		must(etcd.Delete(within(t), "gone"))
	}
	must(etcd.Compact(within(t), 5006, clientv3.WithCompactPhysical()))
	if r = n.passes(rehearsalOf(t, save(t, etcd))); r.Revision != 5007 || valueOfK(t, n.cutOver(r)) != "saved" {
		t.Errorf("a compacted cluster's snapshot gave %+v", r)
	}
}

func faults(t *testing.T, image machine.Image) {
	n := plainNode(t, image)
	etcd, marker := n.start(ticket.Found, "old"), "a value to find in the file"
	must(etcd.Put(within(t), "k", marker))
	good := save(t, etcd)
	db, at := good[:len(good)-sha256.Size], bytes.Index(good, []byte(marker))

	zeroed, page := slices.Clone(db), os.Getpagesize()
	clear(zeroed[at/page*page:][:page])
	sum := sha256.Sum256(zeroed)
	n.fails(rehearsalOf(t, append(zeroed, sum[:]...)), theSnapshot, "damaged")

	flipped := slices.Clone(good)
	flipped[at] ^= 1
	n.fails(rehearsalOf(t, flipped), theSnapshot, "expected sha256")
	n.fails(rehearsalOf(t, nil), theSnapshot, "empty")

	stale, huge, unreachable := rehearsalOf(t, good), rehearsalOf(t, good), rehearsalOf(t, good)
	stale.SnapshotRevision, huge.SnapshotSize, unreachable.SnapshotURL = 3, 1<<50, "http://"+n.Address.String()+":1/?signature="+secret
	n.fails(stale, theSnapshot, "holds revision 2")
	n.fails(huge, theNode, "needs 2.0 PiB")
	n.fails(unreachable, theNode, "connection refused")

	n.passes(rehearsalOf(t, db)) // a member's own file, with no checksum
	if valueOfK(t, etcd) != marker {
		t.Error("the member was disturbed")
	}
}

func with(image machine.Image, flags ...string) machine.Image {
	image.Flags = slices.Concat(image.Flags, flags)
	return image
}

func alarmsAndQuota(t *testing.T, image machine.Image) {
	etcd, large := plainNode(t, image).start(ticket.Found, "old"), strings.Repeat("x", 500_000)
	for range 10 {
		must(etcd.Put(within(t), "k", large))
	}
	for _, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		must(pb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(within(t), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 7, Alarm: alarm}))
	}
	rehearse := rehearsalOf(t, save(t, etcd))
	plainNode(t, with(image, "--quota-backend-bytes=400000")).fails(rehearse, theNode, "even when defragmented")

	n := plainNode(t, with(image, "--quota-backend-bytes", "3000000")) // room for the key, but not for its history
	etcd = n.cutOver(n.passes(rehearse))
	must(etcd.Put(within(t), "new", "write"))
	if alarms := must(etcd.AlarmList(within(t))).Alarms; len(alarms) > 0 || valueOfK(t, etcd) != large {
		t.Errorf("the key is lost, or there are alarms: %v", alarms)
	}
}

func logins(t *testing.T, image machine.Image) {
	withTLS, plain := tlsNode(t, image), plainNode(t, with(image, "--client-cert-auth"))
	etcd, ctx := withTLS.start(ticket.Found, "old"), within(t)
	must(etcd.RoleAdd(ctx, "root"))
	for _, user := range []string{"root", settings.FunctionCN} {
		must(etcd.UserAdd(ctx, user, secret))
		must(etcd.UserGrantRole(ctx, user, "root"))
	}
	must(etcd.AuthEnable(ctx))
	known := save(t, etcd)
	withTLS.passes(rehearsalOf(t, known))
	// Where the real etcd would not take a certificate's name as a user, neither may the rehearsal.
	plain.fails(rehearsalOf(t, known), theSnapshot, "cannot log in")
	tlsNode(t, with(image, "--client-cert-auth=false")).fails(rehearsalOf(t, known), theSnapshot, "cannot log in")

	must(etcd.UserDelete(ctx, settings.FunctionCN))
	unknown := save(t, must(clientv3.New(clientv3.Config{Context: ctx, Endpoints: etcd.Endpoints(), TLS: withTLS.tls, Username: "root", Password: secret})))
	withTLS.fails(rehearsalOf(t, unknown), theSnapshot, "cannot log in")
	right, wrong := rehearsalOf(t, unknown), rehearsalOf(t, unknown)
	right.User, right.Password, wrong.User, wrong.Password = "root", secret, "root", secret+"?"
	withTLS.fails(wrong, theSnapshot, "refuses the password")
	withTLS.passes(right)
	plain.passes(right)
}

func badFlags(t *testing.T, image machine.Image) {
	rehearse := rehearsalOf(t, save(t, plainNode(t, image).start(ticket.Found, "old")))
	plainNode(t, with(image, "--no-such-flag")).fails(rehearse, theNode, "flag provided but not defined: -no-such-flag")
	plainNode(t, with(image, "--heartbeat-interval=900", "--log-outputs=/dev/null")).fails(rehearse, theNode, "at least as 5 times")
}

func leasesOutlastACompaction(t *testing.T, image machine.Image) {
	// The lease lasts 2.5 s, and the compaction over 3 s: etcd pauses 10 ms after each key.
	image = with(image, "--election-timeout=500", "--quota-backend-bytes=3000000")
	image.Env = []string{"ETCD_COMPACTION_BATCH_LIMIT=1"}
	if strings.Contains(image.Etcd, "etcd-3.5") {
		image.Env = []string{"ETCD_EXPERIMENTAL_COMPACTION_BATCH_LIMIT=1"}
	}
	etcd := plainNode(t, machine.Image{Etcd: image.Etcd}).start(ticket.Found, "old")
	for range 300 {
		must(etcd.Put(within(t), "history", strings.Repeat("x", 10_000)))
	}
	must(etcd.Put(within(t), "k", "leased", clientv3.WithLease(must(etcd.Grant(within(t), 2)).ID)))
	rehearse, n, began := rehearsalOf(t, save(t, etcd)), plainNode(t, image), time.Now()
	r := n.passes(rehearse)
	if took := time.Since(began); took < 3*time.Second || valueOfK(t, n.cutOver(r)) != "leased" {
		t.Errorf("the leased key is gone, or a rehearsal of %s shows nothing", took)
	}
}

func noElectionWait(t *testing.T, image machine.Image) {
	rehearse := rehearsalOf(t, save(t, plainNode(t, image).start(ticket.Found, "old")))
	n := tlsNode(t, image)
	r := n.passes(rehearse)
	// Left alone, etcd would now need at least one tick of 10 s.
	n.SetImage(with(n.Image(), "--heartbeat-interval=10000", "--election-timeout=50000"))
	n.Reboot(0)
	began := time.Now()
	if n.cutOver(r); time.Since(began) >= 10*time.Second {
		t.Errorf("etcd served after %s", time.Since(began))
	}
}
