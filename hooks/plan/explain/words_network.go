package explain

import "etcd-usher/hooks/plan/why"

func sayOfNetwork(r why.Reason) Text {
	switch r.(type) {
	case why.LeaderMayBeBlocked:
		return text("waiting for the leader to give up its connections to it, since a removal before that would stop all writes")
	}
	return Text{}
}
