package site

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// A file names only some fields of an object, and a plan shows its changes field by field. The functions here convert
// between such fields and the types of package api. They go by way of JSON, and cannot fail, because the parser has
// checked each value, and a test holds each field of the file to its type in api.

// fieldsOf returns all the fields of an object, or nil if there is no object.
func fieldsOf[T any](object *T) declaration.Fields {
	encoded, _ := json.Marshal(object)
	return declaration.As[declaration.Fields](declaration.Value(encoded))
}

// liveFields returns those fields of an object that are among the wanted ones, or nil if there is no object. It costs a
// fraction of fieldsOf, which puts every value in its one form.
func liveFields[T any](object *T, wanted declaration.Fields) declaration.Fields {
	if object == nil || len(wanted) == 0 {
		return nil
	}
	all := rawFieldsOf(object)
	fields := declaration.Fields{}
	for field := range wanted {
		if raw, found := all[field]; found {
			fields[field] = declaration.As[declaration.Value](declaration.Value(raw))
		}
	}
	return fields
}

func rawFieldsOf[T any](object *T) map[string]json.RawMessage {
	encoded, _ := json.Marshal(object)
	return declaration.As[map[string]json.RawMessage](declaration.Value(encoded))
}

func objectOf[T any](fields declaration.Fields) T {
	encoded, _ := json.Marshal(fields)
	return declaration.As[T](declaration.Value(encoded))
}

// patched returns a copy of an object in which the declared fields have their new values. The copy may share lists with
// the object, so they must not be changed.
func patched[T any](object *T, declared declaration.Fields) T {
	if object != nil && len(changes(liveFields(object, declared), declared)) == 0 {
		return *object
	}
	all := declaration.Fields{}
	maps.Copy(all, fieldsOf(object))
	maps.Copy(all, declared)
	return objectOf[T](all)
}

// changes returns the wanted fields that differ from the live ones, in the order of their names.
func changes(live, wanted declaration.Fields) []Change {
	var found []Change
	for _, field := range slices.Sorted(maps.Keys(wanted)) {
		if live[field] != wanted[field] {
			found = append(found, Change{field, live[field], wanted[field]})
		}
	}
	return found
}

// requestFor returns the request that carries out a step.
func requestFor[Request any](step Step) Request {
	fields := declaration.Fields{}
	for _, change := range step.Changes {
		fields[change.Field] = change.To
	}
	// A null would decode to a nil pointer, which means "leave the index as it is".
	if fields["index"] == declaration.None {
		fields["index"] = declaration.Of(int64(api.NoIndex))
	}
	// A zone may have to leave a pool that it followed its tenant into a step ago. CarryOut has judged any real loss.
	if len(step.Loses) > 0 || step.Kind == KindZone {
		fields["force"] = declaration.Of(true)
	}
	return objectOf[Request](fields)
}

// writeStep returns the step that gives an object the wanted fields, or nothing if it has them.
func writeStep[T, Request any](
	kind Kind, path string, live *T, wanted declaration.Fields, loses []string, write func(context.Context, Request) (T, error),
) []Step {
	step := Step{Action: Update, Kind: kind, Name: path, Changes: changes(liveFields(live, wanted), wanted), Loses: loses}
	if live == nil {
		step.Action = Create
	} else if len(step.Changes) == 0 {
		return nil
	}
	request := requestFor[Request](step)
	step.run = func(ctx context.Context) error {
		_, err := write(ctx, request)
		return err
	}
	return []Step{step}
}
