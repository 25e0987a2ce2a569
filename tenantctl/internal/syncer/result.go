package syncer

import (
	"errors"
	"fmt"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/records"
)

// Result is what a round did, or in a dry run would do.
type Result struct {
	Owner        string              `json:"owner"`
	Changes      []records.Change    `json:"changes"`
	Certificates []CertificateChange `json:"certificates"`
	// Conflicts are the names that someone else has.
	Conflicts []Note `json:"conflicts"`
	// Skipped are the hosts that cannot be published.
	Skipped []Note `json:"skipped"`
	// Remarks say where a service could not store just what was asked for.
	Remarks []string `json:"notes,omitempty"`
	// Failures each concern one name. The round went on with the other names.
	Failures []Failure `json:"-"`
	// Stopped is what cut the round short, or kept it from seeing the whole source.
	Stopped error `json:"-"`
}

// CertificateChange is what happened to one host's certificate.
type CertificateChange struct {
	Action    string `json:"action"`
	Name      string `json:"name"`
	Directory string `json:"directory"`
}

// Note says why a name was left as it is.
type Note struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Failure is an error that concerns one full name.
type Failure struct {
	Name string
	Err  error
}

// NewResult is the result of a round with nothing to do. Its lists are empty and not nil, as JSON's readers expect.
func NewResult(owner string) Result {
	return Result{Owner: owner, Changes: []records.Change{}, Certificates: []CertificateChange{}, Conflicts: []Note{}, Skipped: []Note{}}
}

// Changed reports whether a record or a certificate changed.
func (r Result) Changed() bool { return len(r.Changes)+len(r.Certificates) > 0 }

// Failed reports whether work is left that another round may finish. A conflict does not count, since it needs a person.
func (r Result) Failed() bool { return r.Stopped != nil || len(r.Failures) > 0 }

// Err joins the round's errors. With none, a conflict is the error.
func (r Result) Err() error {
	errs := []error{r.Stopped}
	for _, failure := range r.Failures {
		errs = append(errs, fmt.Errorf("%s: %w", failure.Name, failure.Err))
	}
	err := errors.Join(errs...)
	if err == nil && len(r.Conflicts) > 0 {
		return fault.Attention("names that someone else has were left alone: %d", len(r.Conflicts))
	}
	return err
}

// Notes has a line for each host that was skipped, for each conflict, and for each remark.
func (r Result) Notes() []string {
	var lines []string
	for _, note := range r.Skipped {
		lines = append(lines, fmt.Sprintf("skipped %s: %s", note.Name, note.Reason))
	}
	for _, note := range r.Conflicts {
		lines = append(lines, fmt.Sprintf("conflict at %s: %s", note.Name, note.Reason))
	}
	for _, remark := range r.Remarks {
		lines = append(lines, "note: "+remark)
	}
	return lines
}
