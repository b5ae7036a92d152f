package assess

import (
	"net/url"
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
)

// ClosedPeerPort names a voter that reaches a peer which cannot reach it, or is nil. Such a voter serves, over the
// connections that it makes itself. But etcd counts it as absent when it judges an admission, and it can get no snapshot.
// The links are read only for a person, so no step may depend on this.
func (f *Facts) ClosedPeerPort(m *Machine) why.Reason {
	links := f.seen.Etcd.Links
	var from []string
	for _, in := range links {
		if in.To != m.MemberID() || in.Connections > 0 {
			continue
		}
		reachesIt := slices.ContainsFunc(links, func(out plan.Link) bool { return out.From == in.To && out.To == in.From && out.Connections > 0 })
		if peer := f.OfMember(in.From); reachesIt && peer != nil {
			from = append(from, peer.Name())
		}
	}
	if from == nil {
		return nil
	}
	return why.PeerPortClosed{Name: m.Name(), Port: peerPort(m.member), From: from}
}

func peerPort(m *plan.Member) string {
	for _, raw := range m.PeerURLs {
		if u, err := url.Parse(raw); err == nil {
			return u.Port()
		}
	}
	return ""
}
