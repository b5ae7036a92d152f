package permit

import (
	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// releaseOnlyWhatIsGone is rule 2. A terminate hook is completed only once the survivors confirm that
// the instance's member is gone, or that it never had one. Rule 9 sees to it that the list is a confirmed one.
//
// Without it, an instance is terminated while it still counts towards the quorum.
// Its stories are in leaving.txt and joining.txt, in ../decide/stories.
func releaseOnlyWhatIsGone(f *assess.Facts, r Request) why.Reason {
	switch {
	case !r.releases() || r.makesRoomForRestore(f):
		return nil
	case r.Kind == plan.Abandon && !f.ShouldBeRetained(r.Machine): // the group would keep it running
		return why.NothingToRetain
	case f.Stage() == assess.Dismantling: // there are to be no survivors, and rules 4 and 10 judge instead
		return nil
	case r.Machine.IsMember():
		return why.StillAMember
	}
	return f.MayStillBeMember(r.Machine)
}
