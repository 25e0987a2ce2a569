package moto

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// validValue is printable ASCII whose escapes are octal.
var validValue = regexp.MustCompile(`^([ -\[\]-~]|\\[0-3][0-7]{2}|\\[^0-9])+$`)

// checkBatch tries the changes on a copy of a zone, and returns those that make moto do the same.
func checkBatch(sets []Set, changes []change) ([]change, error) {
	err := checkLimits(changes)
	if err != nil {
		return nil, err
	}
	zone := map[string]map[setKey]Set{}
	put := func(set Set) {
		if zone[set.Name] == nil {
			zone[set.Name] = map[setKey]Set{}
		}
		zone[set.Name][set.key()] = set
	}
	for _, set := range sets {
		put(set)
	}
	var forMoto []change
	for _, c := range changes {
		set := c.Set
		set.Name = listedName(set.Name)
		stored, exists := zone[set.Name][set.key()]
		switch {
		case c.Action == "DELETE" && !exists:
			return nil, stale("delete", set, "it was not found")
		case c.Action == "DELETE" && !sameValues(stored, set):
			return nil, stale("delete", set, "the values provided do not match the current values")
		case c.Action == "DELETE":
			delete(zone[set.Name], set.key())
			forMoto = append(forMoto, change{"DELETE", stored})
			continue
		case c.Action == "CREATE" && exists:
			return nil, stale("create", set, "it already exists")
		}
		for other := range zone[set.Name] {
			if (other.recordType == "CNAME") != (set.Type == "CNAME") || other.recordType == set.Type && other.identifier != "" {
				return nil, fmt.Errorf("RRSet of type %s with DNS name %s is not permitted because a conflicting RRSet exists",
					set.Type, set.Name)
			}
		}
		put(set)
		// moto refuses a CREATE that is like any earlier one, even if that set has been deleted since.
		forMoto = append(forMoto, change{"UPSERT", set})
	}
	return forMoto, nil
}

// stale has the service's own words, since clients know a race by them.
func stale(action string, set Set, cause string) error {
	message := fmt.Sprintf("Tried to %s resource record set [name='%s', type='%s'] but %s", action, set.Name, set.Type, cause)
	return errors.New(message)
}

func checkLimits(changes []change) error {
	records, characters := 0, 0
	for _, c := range changes {
		weight := 1
		if c.Action == "UPSERT" {
			weight = 2
		}
		values := sortedValues(c.Set)
		if len(values) == 0 || len(values) > 400 || len(slices.Compact(slices.Clone(values))) < len(values) {
			return fmt.Errorf("%s must have 1 to 400 values, each once", c.Set.Name)
		}
		for _, value := range values {
			if len(value) > 4000 || !validValue.MatchString(value) {
				return fmt.Errorf("the value %q is not valid", value)
			}
			records += weight
			characters += weight * len(value)
		}
	}
	if len(changes) == 0 || records > 1000 || characters > 32000 {
		return errors.New("a batch has 1 to 1000 records, and at most 32000 characters")
	}
	return nil
}

// sameValues compares the text of the values, in any order.
func sameValues(stored, given Set) bool {
	return stored.TTL != nil && given.TTL != nil && *stored.TTL == *given.TTL &&
		stored.HealthCheckID == given.HealthCheckID && slices.Equal(sortedValues(stored), sortedValues(given))
}

func sortedValues(set Set) []string {
	var values []string
	for _, value := range set.Values {
		values = append(values, value.Value)
	}
	slices.Sort(values)
	return values
}
