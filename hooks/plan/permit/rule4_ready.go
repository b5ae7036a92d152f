package permit

import (
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// holdForReadiness is the part of rule 4 for self-joining nodes. The voters that are to remain must have shown that they are ready.
//
// Without it, a refresh to an image whose etcd works and whose API server does not removes every good node, and succeeds.
// Its stories are in ready.txt, in ../decide/stories.
func holdForReadiness(f *assess.Facts, m *assess.Machine) why.Reason {
	if f.HookIsAboutToEnd(m) && !m.GroupRetains() {
		return nil
	}
	// After it has promoted itself, kubeadm asks every member that it listed before, and fails if one has gone.
	if joiner := f.UnreadyJoiner(); joiner != nil && m.Serves() {
		return why.JoinerNotReady{Joiner: joiner.Name()}
	}
	unready := f.UnreadyVotersLeftWithout(m)
	if len(unready) == 0 || f.VotersLeftWithout(m)-len(unready) >= f.Desired() {
		return nil
	}
	newest := unready[len(unready)-1]
	return why.HeldForReadiness{Voter: newest.Name(), Evidence: f.Unready(newest)}
}
