package explain

import (
	"fmt"
	"strings"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/why"
)

const raiseOrDismantle = "raise the desired capacity, or run `usher dismantle`"

var ofTheCluster = map[why.Plain]Text{
	why.NoReasonGiven:       text("no reason was given"),
	why.ChangesAllowedAgain: text("changes are allowed again"),
	why.Paused:              {"the function is paused", "run `usher resume`"},
	why.WasDismantled:       {"the cluster was dismantled", "run `usher restore` to bring it back, or choose a new cluster name"},
	why.HeldWhileBlocked:    text("held while changes are blocked"),

	why.FirstInstance:    text("it is the first instance of a new cluster"),
	why.AwaitingFounding: text("waiting for the cluster to be founded"),
	why.FounderAnswers:   text("the first member of a new cluster answers"),
	why.FounderFailed:    text("the founder has failed, so another instance may try"),
	why.FounderMayRun:    text("the founder may still start its cluster"),
	why.NotTheFounder:    text("it is not the founder"),
	why.FounderIsSilent:  text("the founder's etcd does not serve yet"),

	why.PersonAllowedDismantle: text("a person allowed the last voter to leave"),
	why.GroupsAreEmptied:       text("the desired capacity is 0, and every member is leaving"),
	why.DismantleNotAllowed:    text("the cluster is still wanted, or nobody has run `usher dismantle`"),
	why.CapacityWasRaised:      text("the desired capacity was raised, which ends the dismantle"),
	why.WriteSlippedIn:         text("the cluster has taken its first write, so it is held after all"),
	why.NeverTookAWrite:        text("the cluster never took a write, so a new one may be founded"),
	why.MayHoldWrites:          text("the cluster may hold writes"),
	why.BeingDismantled:        text("the cluster is being dismantled"),
	why.Dismantled:             text("the cluster is dismantled"),
	why.NoClusterToJoin:        text("held until there is a cluster to join"),
	why.SilentWithUnsavedData:  {"it does not answer, and may have writes that no snapshot holds", "bring it back, or complete its hook by hand to give them up"},
	why.OnlyDamagedDataLeft:    {"its data is damaged, so its last writes cannot be saved", "complete its hook by hand to give the data up"},
	why.AwaitingLastSnapshot:   text("waiting for the last snapshot"),
	why.GoesLast:               text("it has the most data, so it goes last"),
	why.LastWritesUnsaved:      text("it has writes that the last snapshot lacks"),
}

func sayOfCluster(r why.Reason) Text {
	switch r := r.(type) {
	case why.CannotRead:
		return text(strings.ReplaceAll(r.Err.Error(), "\n", "; "))
	case why.AnotherCluster:
		return Text{
			fmt.Sprintf("%s answers for cluster %s, but this one is %s", r.Instance, r.Theirs, r.Ours),
			"stop that etcd, or run `usher adopt` if it is the right one",
		}
	case why.LockedOut:
		return Text{
			fmt.Sprintf("the function cannot get into %s (%s)", r.Instance, r.Error),
			"the cluster itself may be well, so mend the certificates or the login",
		}
	case why.NoQuorum:
		return noQuorum(r)
	case why.GoneForGood:
		if r.Terminated {
			return text("gone for good: its instance is terminated")
		}
		return text("gone for good: its disk has lost the data")
	case why.MayReturn:
		if r.Stopped {
			return text("may return: its instance is stopped, and keeps its disk")
		}
		return text("may return: its instance is not known to be gone (" + problemOrSilence(r.Problem) + ")")
	case why.Survives:
		if r.Freshest {
			return text(fmt.Sprintf("has the freshest data, at revision %d", r.Revision))
		}
		return text(fmt.Sprintf("has data up to revision %d", r.Revision))
	case why.GroupMissing:
		return Text{"group " + r.Group + " does not exist", "create it or correct USHER_GROUPS"}
	case why.RecordNamesNoCluster:
		return Text{
			"the record names no cluster, yet " + Words(r.Sign),
			"run `usher adopt` for a running cluster or `usher restore` for a lost one. " +
				"If there never was one, terminate that instance and complete its hook by hand",
		}
	case why.BucketHoldsSnapshots:
		return text(fmt.Sprintf("the bucket holds %d snapshots", r.Count))
	case why.IsInService:
		return text(r.Instance + " is in service")
	case why.HasData:
		return text(r.Instance + " has etcd data")
	case why.MayHaveData:
		return text(r.Instance + " does not answer and may have etcd data")
	case why.MayBeEarlierLearner:
		return text("an earlier cluster's endpoints are published, so founding waits until " + r.Instance + " says that it has no data")

	case why.Adopted:
		return text("a person adopted cluster " + r.Cluster)
	case why.NothingToAdopt:
		return Text{"found no etcd cluster with a quorum on the groups' instances" + example(r.Example), "members must serve clients on port 2379 of their instance's private address. Run `usher doctor`"}
	case why.TwoClustersAnswer:
		return Text{fmt.Sprintf("two clusters answer, %s and, on %s, %s", r.First, r.Instance, r.Second), "stop the wrong one first"}
	case why.NotTheClusterShown:
		return Text{"cluster " + r.Answers + " answers now, not " + r.Shown, "look again"}
	case why.CannotMatch:
		return Text{"EC2 does not give the address of " + r.Instance + ", so members cannot be matched", "try again"}
	}
	return Text{}
}

func example(f why.ProbeFailure) string {
	if f.Instance == "" {
		return ""
	}
	return fmt.Sprintf(" (%s: %s)", f.Instance, f.Error)
}

func noQuorum(r why.NoQuorum) Text {
	t := Text{fmt.Sprintf("no quorum: %d of %d voters are healthy", r.Serving, r.Voters), "bring voters back, or run `usher restore`"}
	if len(r.Gone) == 0 { // otherwise the cause is plain, and a survivor's error would only point the wrong way
		t.Problem += example(r.Example)
	} else {
		t.Problem += ". Gone for good: " + members(r.Gone...)
	}
	if len(r.MayReturn) > 0 {
		t.Problem += ". May return: " + members(r.MayReturn...)
	}
	if r.Revision > 0 {
		t.Problem += fmt.Sprintf(". Freshest data: %s, at revision %d", members(r.Freshest), r.Revision)
	}
	if r.Voters-len(r.Gone) < plan.Majority(r.Voters) && len(r.Gone) > 0 {
		t.Fix = "a majority cannot come back, so run `usher restore`"
	}
	return t
}

func members(list ...why.Member) string {
	names := make([]string, len(list))
	for i, m := range list {
		if names[i] = "member " + m.ID; m.Instance != "" {
			names[i] = m.Instance + " (" + names[i] + ")"
		}
	}
	return strings.Join(names, ", ")
}
