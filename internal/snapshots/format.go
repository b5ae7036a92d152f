package snapshots

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"etcd-usher/hooks/plan"
)

// Names and metadata are stored formats: every later release must read them.

const timeLayout = "20060102T150405.000Z"

var namePattern = regexp.MustCompile(`^(\d{8}T\d{6}\.\d{3}Z)-r(\d+)(-kept)?\.db$`)

// highestUncheckedRevision keeps a made-up name from pushing a restore's revision to where it overflows.
const highestUncheckedRevision = 999_999_999_999_999

func formatName(snap plan.Snapshot) string {
	kept := ""
	if snap.Kept {
		kept = "-kept"
	}
	return fmt.Sprintf("%s-r%d%s.db", snap.Time.Format(timeLayout), snap.Revision, kept)
}

func parseName(name string) (plan.Snapshot, bool) {
	m := namePattern.FindStringSubmatch(name)
	if m == nil {
		return plan.Snapshot{}, false
	}
	at, timeErr := time.Parse(timeLayout, m[1])
	revision, revErr := strconv.ParseInt(m[2], 10, 64)
	return plan.Snapshot{Name: name, Time: at, Revision: revision, Kept: m[3] != ""}, timeErr == nil && revErr == nil
}

// The keys of an object's user metadata, which is written with the object or not at all.
const (
	timeKey       = "usher-time"
	revisionKey   = "usher-revision"
	sizeKey       = "usher-size"
	keptKey       = "usher-kept"
	generationKey = "usher-generation"
	clusterKey    = "usher-cluster-id"
	versionKey    = "usher-etcd-version"
	sourceKey     = "usher-source"
	memberKey     = "usher-member"
)

func formatMetadata(snap plan.Snapshot) map[string]string {
	metadata := map[string]string{
		timeKey:       snap.Time.Format(time.RFC3339Nano),
		revisionKey:   strconv.FormatInt(snap.Revision, 10),
		sizeKey:       strconv.FormatInt(snap.Size, 10),
		keptKey:       strconv.FormatBool(snap.Kept),
		generationKey: strconv.Itoa(snap.Generation),
		clusterKey:    snap.Cluster.String(),
		memberKey:     snap.Member.String(),
	}
	if snap.Version != "" {
		metadata[versionKey] = snap.Version
	}
	if snap.Source != "" {
		metadata[sourceKey] = snap.Source
	}
	return metadata
}

// describe adds an object's metadata to what its name and its listing say. It is not ok for a stray.
func describe(listed plan.Snapshot, metadata map[string]string) (snap plan.Snapshot, ok bool) {
	if metadata[timeKey] == "" && metadata[revisionKey] == "" && metadata[sizeKey] == "" {
		return listed, listed.Revision <= highestUncheckedRevision // the first release recorded nothing
	}
	at, timeErr := time.Parse(time.RFC3339Nano, metadata[timeKey])
	revision, revisionErr := strconv.ParseInt(metadata[revisionKey], 10, 64)
	size, sizeErr := strconv.ParseInt(metadata[sizeKey], 10, 64)
	kept, keptErr := strconv.ParseBool(metadata[keptKey])
	generation, generationErr := strconv.Atoi(metadata[generationKey])
	snap = plan.Snapshot{
		Name: listed.Name, Tag: listed.Tag, Checked: true, Time: at.UTC(), Revision: revision, Size: size,
		Kept:       kept || listed.Kept, // a person may have copied it to a name that says so
		Generation: generation, Version: metadata[versionKey], Source: metadata[sourceKey],
	}
	err := errors.Join(timeErr, revisionErr, sizeErr, keptErr, generationErr,
		snap.Cluster.UnmarshalText([]byte(metadata[clusterKey])), snap.Member.UnmarshalText([]byte(metadata[memberKey])))
	return snap, err == nil && size == listed.Size && revision > 0 && generation >= 0
}
