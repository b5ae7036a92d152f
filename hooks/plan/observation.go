package plan

import (
	"net/netip"
	"strconv"
	"time"

	"etcd-usher/internal/ticket"
)

// Observation is everything that a decision rests on.
type Observation struct {
	Now time.Time
	// Asked is when the survey began, so etcd's answers are no older.
	Asked  time.Time
	Policy Policy
	Record Record
	Cloud  Cloud
	Etcd   Survey
	// Fault says why a part of the picture is missing. It stops every change.
	Fault string
	// Refused holds the steps that have just failed, so that others get their turn.
	Refused map[Key]Refusal
	// Routine is set in a run that has the time for scheduled snapshots and pruning.
	Routine bool
}

// Refusal is why a step failed and when to try it again.
type Refusal struct {
	Reason string
	Until  time.Time
}

// Policy is the part of the settings that decisions depend on.
type Policy struct {
	Cluster       string
	SelfJoining   bool
	Scheme        string // of etcd's URLs
	JoinTimeout   time.Duration
	HealAfter     time.Duration
	LaunchWait    time.Duration
	DrainWait     time.Duration
	SnapshotEvery time.Duration
	SnapshotKeep  int
}

// Cloud is what AWS says.
type Cloud struct {
	Groups []Group
	// Instances holds the groups' instances and those that the record names, sorted by id.
	Instances []Instance
	Paused    bool
	Endpoints string // as published
	Bucket    Bucket
	// CertificateExpires is the first end of a certificate that only a person can renew.
	CertificateExpires time.Time
}

// Group is one Auto Scaling group.
type Group struct {
	Name    string
	Missing bool
	Desired int
	// Retains is set when an instance outlives a terminate hook that times out.
	Retains           bool
	Launch, Terminate Hook
	// LaunchFailed is when the newest launch began, if it failed.
	LaunchFailed time.Time
}

// Hook holds the timeouts of one of our lifecycle hooks. They are zero if the group lacks it.
type Hook struct {
	Heartbeat, Limit time.Duration
}

// Power is what EC2 says of an instance.
type Power string

// An error, a timeout or a partial listing gives PowerUnknown, never Gone.
const (
	PowerUnknown Power = ""
	Running      Power = "running"
	Stopped      Power = "stopped"
	Gone         Power = "gone"
)

// Instance is one machine.
type Instance struct {
	ID, Group, Zone string
	Lifecycle       string // empty when no group lists it
	Unhealthy       bool
	Power           Power
	Unknown         string       // why Power is unknown
	Addrs           []netip.Addr // the one that etcd uses comes first
	Spot, Drained   bool
	// HookClosed is set when the instance waits, but not for us: our hook is done or yet to come.
	HookClosed bool
}

// Snapshot is a copy of the database in the bucket.
type Snapshot struct {
	Name     string    `json:"name"`
	Time     time.Time `json:"time"`
	Revision int64     `json:"revision"`
	Size     int64     `json:"size"`
	Kept     bool      `json:"kept"` // retention leaves it alone
	// Checked is set when its database was opened and walked before it was stored. Otherwise nothing
	// was recorded with it: Time and Revision are only what its name says, and the fields below are empty.
	Checked bool `json:"checked"`
	// Generation counts up by one with each restore. An imported snapshot has none.
	Generation int    `json:"generation,omitempty"`
	Cluster    ID     `json:"clusterID,omitzero"`
	Version    string `json:"version,omitempty"` // etcd's
	// Source is the instance that it was copied from, or Imported. Member is that instance's member.
	Source string `json:"source,omitempty"`
	Member ID     `json:"member,omitzero"`
	// Problem says why a restore does not choose it unless it is named. See Record.Doubt.
	Problem string `json:"problem,omitempty"`
	// Tag is the object's ETag, which tells it from a later file of the same name.
	Tag string `json:"etag,omitempty"`
}

// Imported is the Source of a snapshot that a person brought.
const Imported = "import"

// Bucket is what lies in the cluster's folder of snapshots.
type Bucket struct {
	// Listed is unset when the folder could not be read.
	Listed    bool       `json:"listed"`
	Snapshots []Snapshot `json:"snapshots"` // oldest first
	// Strays names the files that are no snapshot. They are reported, and never restored or pruned.
	Strays []string `json:"strays,omitempty"`
}

// Survey is what etcd and the nodes say.
type Survey struct {
	// Members is the list of the cluster named by Cluster.
	Cluster ID
	Members []Member
	// Confirmed is set when the list came from a linearizable read.
	Confirmed bool
	// Mark is an index that the cluster had committed a moment ago.
	Mark uint64
	// Answers holds what answered at each instance's address.
	Answers map[string]Answer
}

// Member is one entry of etcd's member list.
type Member struct {
	ID       ID
	Name     string // empty until it has started
	Learner  bool
	PeerURLs []string
	Addrs    []netip.Addr // of the peer URLs, with names resolved
	Endpoint string
	Answer   Answer // what answered at Endpoint
	Peers    Reach  // known only for a member that did not answer
}

// Reach says whether the other voters are connected to a member.
type Reach int

// The values of Reach.
const (
	ReachUnknown Reach = iota
	Reached
	Unreached
)

// Answer is what came back from one address.
type Answer struct {
	Etcd    *Status
	Node    *ticket.Hello
	Problem string // why etcd did not answer
	// Denied is set when something is there, but certificates or a login keep us from it.
	Denied      bool
	CertExpires time.Time
}

// Status is an etcd member's account of itself.
type Status struct {
	Cluster, Member, Leader ID
	Version                 string
	Applied                 uint64
	Revision, Size          int64
	Alarms                  []MemberAlarm
	// AuthRevision counts changes to users and roles. It is asked only of a leaving member with no keys.
	AuthRevision uint64
	// Linearizable is set when it has just served a read that needed a quorum.
	Linearizable bool
}

// MemberAlarm is one of etcd's own alarms. Member is zero when etcd cannot tell which is at fault.
type MemberAlarm struct {
	Member ID
	Kind   string
}

// Corrupt is the Kind of the alarm for members whose data differs.
const Corrupt = "CORRUPT"

// Question says whom a survey asks.
type Question struct {
	// Cluster is the one whose member list is wanted. Zero takes any.
	Cluster   ID
	Instances []Instance
	// Seeds are endpoints to try if no instance gives a list.
	Seeds []string
	// EveryNode also asks the nodes whose etcd answers, and for all that they know. That costs each a few milliseconds.
	EveryNode bool
}

// ID is a member's or a cluster's id. It is written in hex, as etcdctl shows it.
type ID uint64

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = ID(n)
	return err
}

// URL is the address of one of etcd's ports on a machine.
func URL(scheme string, addr netip.Addr, port uint16) string {
	return scheme + "://" + netip.AddrPortFrom(addr, port).String()
}

// Group returns the named group, or the zero value.
func (c *Cloud) Group(name string) Group {
	for _, g := range c.Groups {
		if g.Name == name {
			return g
		}
	}
	return Group{}
}

// Desired is the capacity of all the groups together.
func (c *Cloud) Desired() int {
	n := 0
	for _, g := range c.Groups {
		n += g.Desired
	}
	return n
}
