package tenancy

import (
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// relation maps a value to the names of the tenants, roles or keys that have it. A value that none has is absent.
type relation[K comparable] map[K]map[string]struct{}

func (r relation[K]) set(name string, present bool, values ...K) {
	for _, value := range values {
		if present {
			setNested(r, value, name, struct{}{})
			continue
		}
		delete(r[value], name)
		if len(r[value]) == 0 {
			delete(r, value)
		}
	}
}

// other returns any name but except that has the value.
func (r relation[K]) other(value K, except string) (string, bool) {
	for name := range r[value] {
		if name != except {
			return name, true
		}
	}
	return "", false
}

func setNested[K comparable, V any](outer map[K]map[string]V, key K, name string, value V) {
	if outer[key] == nil {
		outer[key] = map[string]V{}
	}
	outer[key][name] = value
}

// listing returns, in order, the names that list a caller's entity or one of its groups.
func listing(caller site.Caller, byEntity, byGroup relation[string]) []string {
	found := map[string]struct{}{}
	maps.Copy(found, byEntity[caller.EntityID])
	for _, group := range caller.GroupIDs {
		maps.Copy(found, byGroup[group])
	}
	return slices.Sorted(maps.Keys(found))
}
