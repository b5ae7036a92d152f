package node

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Two ways in which etcd and etcdutl end are the snapshot's fault. They have no exit status of their own.
var (
	errTooNew        = errors.New("the data is of a later release")
	errWrongChecksum = errors.New("the checksum is wrong")

	tooNew = regexp.MustCompile(`version \\?"[\d.]+\\?" is not supported|invalid downgrade|cannot be downgraded`)
)

// endedError has a program's own words, and the kind of its failure if that is known.
type endedError struct {
	words string
	kind  error
}

func (e endedError) Error() string { return e.words }
func (e endedError) Unwrap() error { return e.kind }

// failedWith sorts the failure of etcd or etcdutl by its whole output, and not by the line that is chosen for a person.
func failedWith(program, output string, exit error) error {
	e := endedError{words: program + ": " + lastWords(output, exit)}
	if tooNew.MatchString(output) {
		e.kind = errTooNew
	} else if strings.Contains(output, "expected sha256") {
		e.kind = errWrongChecksum
	}
	return e
}

// plainFailure starts a line in which Go's runtime, a flag parser or etcdutl says why it gives up.
var plainFailure = regexp.MustCompile(`^(panic: |fatal error: |Error: |flag provided but|flag needs an|invalid (boolean )?value|bad flag syntax)`)

// logRecord is a line of etcd's log.
type logRecord struct{ Level, Msg, Error string }

func (r logRecord) String() string { return strings.TrimSuffix(r.Msg+": "+r.Error, ": ") }

// parseRecord reads etcd's JSON, and etcdutl's "time, level, caller, message, JSON" with tabs between.
func parseRecord(line string) (r logRecord) {
	if columns := strings.SplitN(line, "\t", 5); len(columns) >= 4 {
		r.Level, r.Msg, line = columns[1], columns[3], columns[len(columns)-1]
	}
	_ = json.Unmarshal([]byte(line), &r) // any other line is no record
	return r
}

// lastWords picks the line that says why etcd or etcdutl ended. That is seldom the
// last one, since a stack trace or the usage text follows it.
func lastWords(output string, exit error) string {
	var warning, plain string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		switch r := parseRecord(line); {
		case r.Level == "fatal" || r.Level == "panic":
			return r.String()
		case plainFailure.MatchString(line):
			return line
		case r.Error != "": // etcd reports flags that do not fit together as a warning, and exits
			warning = r.String()
		case r.Level == "" && plain == "":
			plain = line
		}
	}
	if said := cmp.Or(warning, plain); said != "" {
		return fmt.Sprintf("%s (%v)", said, exit)
	}
	return fmt.Sprint(exit)
}
