package doctor

import (
	"fmt"
	"strings"

	"etcd-usher/hooks/plan"
	"etcd-usher/hooks/plan/assess"
	"etcd-usher/hooks/plan/explain"
	"etcd-usher/hooks/plan/why"
)

// checkReadiness finds now what would stall the next refresh. Nodes with the same cause share one finding.
func (f *findings) checkReadiness(facts *assess.Facts) {
	var causes []why.Reason
	nodes := map[why.Reason][]string{}
	for m := range facts.Machines {
		if cause := facts.Unready(m); cause != nil && m.Serves() && m.Phase() == plan.InService {
			causes, nodes[cause] = plan.With(causes, cause), append(nodes[cause], m.ID())
		}
	}
	for _, cause := range causes {
		t := explain.Say(cause)
		f.risk(fmt.Sprintf("a node that has not shown that it is ready replaces no other, so a refresh would stall; on %s, %s",
			strings.Join(nodes[cause], " and "), t.Problem), t.Fix)
	}
}
