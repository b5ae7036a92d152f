package plan

import "fmt"

// oldestSupported is the first release whose etcdutl can raise the revision, which a restore needs.
const oldestSupported = "3.5.10"

type version struct{ major, minor, patch int }

func parseVersion(s string) (v version, ok bool) {
	_, err := fmt.Sscanf(s, "%d.%d.%d", &v.major, &v.minor, &v.patch)
	return v, err == nil
}

// springboard is, for a minor version of etcd 3, the patch to reach before the next minor.
// Before 3.5.26, promotions revert and removed members return after the upgrade.
var springboard = map[int]int{5: 26, 6: 11}

// Springboard returns the release that a version must reach before the next minor one, if it has not.
func Springboard(running string) string {
	if v, ok := parseVersion(running); ok && v.patch < springboard[v.minor] {
		return fmt.Sprintf("3.%d.%d", v.minor, springboard[v.minor])
	}
	return ""
}

// CannotJoin says why an etcd version cannot safely join members that run the given ones.
func CannotJoin(joiner string, running []string) string {
	j, ok := parseVersion(joiner)
	least, _ := parseVersion(oldestSupported)
	if !ok || j.major != 3 || j.minor < least.minor || j.minor == least.minor && j.patch < least.patch {
		return fmt.Sprintf("it has etcd %s; %s or a later 3.x is needed", joiner, oldestSupported)
	}
	// The cluster runs at the version of its oldest member.
	var oldest version
	var name string
	for _, r := range running {
		v, ok := parseVersion(r)
		if ok && (name == "" || v.minor < oldest.minor || v.minor == oldest.minor && v.patch < oldest.patch) {
			oldest, name = v, r
		}
	}
	var first string
	switch {
	case name == "" || j.minor == oldest.minor:
		return ""
	case j.minor < oldest.minor:
		return fmt.Sprintf("its etcd %s cannot join a cluster on %s: an older minor version is refused", joiner, name)
	case Springboard(name) != "":
		first = Springboard(name)
	case j.minor > oldest.minor+1:
		first = fmt.Sprintf("3.%d.%d", oldest.minor+1, springboard[oldest.minor+1])
	default:
		return ""
	}
	return fmt.Sprintf("its etcd %s cannot join a cluster on %s: bring every member to %s or a later patch first", joiner, name, first)
}
