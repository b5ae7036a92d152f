package plan

// ReadyTag is the instance tag by which a self-joining node says that it works.
const ReadyTag = "etcd-usher:ready"

// APIServerPort is where Kubernetes distributions serve their API.
const APIServerPort = 6443

// Readyz is what came back from /readyz on that port.
type Readyz int

// The answers.
const (
	ReadyzSilent  Readyz = iota // no answer in time, or nobody asked
	ReadyzClosed                // nothing listens
	ReadyzRefused               // it will not tell an anonymous caller
	ReadyzFailing
	ReadyzOK
)
