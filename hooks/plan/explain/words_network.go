package explain

import (
	"fmt"
	"strings"

	"etcd-usher/hooks/plan/why"
)

func sayOfNetwork(r why.Reason) Text {
	switch r := r.(type) {
	case why.LeaderMayBeBlocked:
		return text("waiting for the leader to give up its connections to it, since a removal before that would stop all writes")
	case why.PeerPortClosed:
		return Text{
			fmt.Sprintf("%s serves, but %s cannot connect to its peer port %s, so etcd may refuse new members", r.Name, strings.Join(r.From, " and "), r.Port),
			"open that port to the other members, in its security group and its own firewall",
		}
	}
	return Text{}
}
