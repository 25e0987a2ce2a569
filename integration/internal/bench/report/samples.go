package report

import (
	"cmp"
	"slices"
)

// Samples is the runs of one measure, by subject. The zero value is ready.
type Samples struct {
	subjects []string
	runs     map[string][]float64
}

// Add keeps one run's figure.
func (s *Samples) Add(subject string, number float64) {
	if s.runs == nil {
		s.runs = map[string][]float64{}
	}
	if s.runs[subject] == nil {
		s.subjects = append(s.subjects, subject)
	}
	s.runs[subject] = append(s.runs[subject], number)
}

// Medians is those of the named subjects that have a run, or with no names of all, in the order of their first runs.
func (s *Samples) Medians(subjects ...string) []Value {
	var values []Value
	for _, subject := range s.subjects {
		if len(subjects) == 0 || slices.Contains(subjects, subject) {
			values = append(values, MedianOf(subject, s.runs[subject]))
		}
	}
	return values
}

// Highest is the subject with the highest figure. There must be one.
func Highest(values []Value) string { return slices.MaxFunc(values, byNumber).Subject }

// Lowest is the subject with the lowest figure. There must be one.
func Lowest(values []Value) string { return slices.MinFunc(values, byNumber).Subject }

func byNumber(a, b Value) int { return cmp.Compare(a.Number, b.Number) }
