package permit

import (
	"slices"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/why"
)

// oneCluster is rule 7. A cluster is founded once, and its id is pinned before any client can write to it.
// Only a person's restore or adoption changes that id, and only once the old generation cannot go on serving.
// The signs of an earlier cluster, and another cluster's id, block every change: see assess/stage.go and rule 9.
//
// Without it, two clusters take writes at once, or an empty one takes the place of one that has data.
// Its stories are in founding.txt and restoring.txt, in ../decide/stories.
func oneCluster(f *assess.Facts, r Request) why.Reason {
	switch r.Kind {
	case plan.Found:
		return mayFound(f, r.Machine)
	case plan.Pin:
		return mayPin(f, r)
	case plan.DropFounder:
		if !founderHasFailed(f) {
			return why.FounderMayRun
		}
	case plan.Forget:
		if !f.Dismantle().NeverWritten || f.AnyWritten() || f.MembersAreDeparting() || f.DataRemains() {
			return why.MayHoldWrites
		}
	case plan.Adopt:
		return mayAdopt(f)
	case plan.RequestRehearsal:
		return mayReplaceCluster(f, r.Rehearsal.Request)
	case plan.OrderRestore:
		return mayReplaceCluster(f, f.Rehearsal().Request)
	case plan.Reset, plan.PinRestored:
		if f.Stage() == assess.CuttingOver {
			return oldGenerationCanBeStopped(f, r.Kind)
		}
	case plan.Restore:
		if r.Machine.ID() != f.Order().Founder.Instance {
			return why.NotTheFounder
		}
	}
	return nil
}

func mayFound(f *assess.Facts, m *assess.Machine) why.Reason {
	chosen := f.Founder().Instance != ""
	switch learner := f.PossibleLearnerOfForgottenCluster(); {
	case f.Policy().SelfJoining:
		return why.ToAddItsOwnMember
	case chosen && !f.IsFounder(m):
		return why.NotTheFounder
	case !chosen && learner != nil:
		return why.MayBeEarlierLearner{Instance: learner.ID()}
	case !m.Wanted():
		return why.NotWanted
	}
	return f.Unfit(m)
}

func mayPin(f *assess.Facts, r Request) why.Reason {
	m := r.Machine
	switch {
	case !m.RunsAnyEtcd() || m.ClusterAtAddress() != r.Cluster:
		return why.FounderIsSilent
	case f.Policy().SelfJoining: // if two nodes have each founded a cluster, the second then blocks every change
		return nil
	case !f.IsFounder(m) || !m.Wanted() || f.RunsRetiredCluster(m):
		return why.NotTheFounder
	case !m.Status().Linearizable:
		return why.FounderIsSilent
	}
	return nil
}

// founderHasFailed lets another instance try. No client was told of a founder that is not pinned, but it must not come back.
func founderHasFailed(f *assess.Facts) bool {
	m := f.OnInstance(f.Founder().Instance)
	if m == nil {
		return f.FounderIsGone()
	}
	neverStarted := !m.Wanted() && m.NodeWaits()
	// The group may keep an unhealthy instance until its replacement is in service, which needs a founder.
	isBeingReplaced := m.GaveUp() != nil && m.Phase() == plan.InService && m.MarkedUnhealthy()
	return m.Gone() || neverStarted || isBeingReplaced
}

func mayAdopt(f *assess.Facts) why.Reason {
	cluster := f.AnsweringCluster()
	if cluster == 0 {
		return why.NothingToAdopt{Example: f.FirstFailure()}
	}
	if m := f.First(func(m *assess.Machine) bool { return m.RunsAnyEtcd() && m.ClusterAtAddress() != cluster }); m != nil {
		return why.TwoClustersAnswer{First: cluster.String(), Instance: m.ID(), Second: m.ClusterAtAddress().String()}
	}
	if m := f.First(func(m *assess.Machine) bool { return m.HasInstance() && m.Instance().Power == plan.PowerUnknown }); m != nil {
		return why.CannotMatch{Instance: m.ID()}
	}
	return nil
}

// mayReplaceCluster refuses a restore where the cluster may be well, and only the function's view of it is not.
func mayReplaceCluster(f *assess.Facts, req plan.RestoreRequest) why.Reason {
	if reason := f.LockedOut(); reason != nil {
		return reason
	}
	answers := func(m *assess.Machine) bool { return m.HasNode() || m.RunsAnyEtcd() }
	holder, other := f.First((*assess.Machine).MayHaveData), f.AnswersForAnotherCluster()
	toRecover := req.Snapshot == "" && !req.RehearseOnly
	switch {
	case f.Policy().SelfJoining:
		return why.DistributionRestores
	case f.Cluster() == 0 && f.AnsweringCluster() != 0:
		return why.AdoptInstead
	case f.Cluster() != 0 && other != nil:
		return why.AnotherCluster{Instance: other.ID(), Theirs: other.ClusterAtAddress().String(), Ours: f.Cluster().String()}
	case holder != nil && !f.Any(answers):
		return why.NobodyAnswers{Example: holder.ID()}
	case toRecover && f.AnsweringCluster() != 0:
		return why.ClusterHasQuorum
	case toRecover && f.MajorityAnswers():
		return why.MajorityAnswers
	case req.RehearseOnly || req.DryRun:
		return nil
	}
	return everyOldMemberIsAccountedFor(f, req.AssumeStopped)
}

// everyOldMemberIsAccountedFor names each that a restore could neither stop nor know to be stopped.
func everyOldMemberIsAccountedFor(f *assess.Facts, assumedStopped []string) why.Reason {
	var silent []string
	for m := range f.Machines {
		switch {
		case !m.HasInstance() && m.Answers():
			return why.RunsOutsideGroups{Name: m.Name()}
		case m.RunsAnyEtcd() && !m.HasNode():
			return why.CannotBeStopped{Name: m.Name()}
		case isSilentOldMember(f, m):
			silent = append(silent, m.ID())
		}
	}
	for _, id := range f.UnmatchedMembers() {
		silent = append(silent, id.String())
	}
	if silent = plan.Without(silent, func(name string) bool { return slices.Contains(assumedStopped, name) }); len(silent) > 0 {
		return why.NotKnownToBeStopped{Names: silent}
	}
	return nil
}

func isSilentOldMember(f *assess.Facts, m *assess.Machine) bool {
	return f.MayHoldOldData(m) && !m.HasNode() && !m.PoweredOff()
}

// oldGenerationCanBeStopped is asked again at each step of the cut-over, since members may go silent after the order.
func oldGenerationCanBeStopped(f *assess.Facts, kind plan.Kind) why.Reason {
	order := f.Order()
	var silent []string
	for m := range f.Machines {
		if m.RunsAnyEtcd() && !slices.Contains(order.Ends, m.ClusterAtAddress()) && !f.RunsRetiredCluster(m) {
			return why.ClusterNotInOrder{Instance: m.ID()}
		}
		if f.IsUnstopped(m) && isSilentOldMember(f, m) && !slices.Contains(order.AssumeStopped, m.ID()) {
			silent = append(silent, m.ID())
		}
	}
	switch m := f.First(func(m *assess.Machine) bool { return !m.HasNode() && (m.RunsAnyEtcd() || m.Answers()) }); {
	case m != nil:
		return why.CannotBeStopped{Name: m.Name()}
	case len(silent) >= plan.Majority(order.Voters):
		return why.SilentQuorum{Instances: silent}
	case kind == plan.PinRestored && f.Any((*assess.Machine).NodeRunsEtcd):
		return why.AwaitingOldGeneration
	}
	return nil
}
