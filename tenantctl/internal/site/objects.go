package site

import (
	"context"
	"net/http"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// requiredFields is the fields without which the engine makes no object of a kind.
var requiredFields = map[Kind][]string{KindPool: {"nameservers", "addresses"}, KindPeer: {"address"}, KindRole: {"names"}}

// objects plans the changes to one of the engine's collections, such as the pools, or the zones of one tenant.
type objects[T, Request any] struct {
	planner    *planner
	kind       Kind
	collection api.Collection[T, Request]
}

func objectsIn[T, Request any](p *planner, kind Kind, collection api.Collection[T, Request]) objects[T, Request] {
	return objects[T, Request]{p, kind, collection}
}

func (p *planner) poolObjects() objects[api.Pool, api.PoolRequest] {
	return objectsIn(p, KindPool, p.client.Pools().Collection)
}

func (p *planner) tenantObjects() objects[api.Tenant, api.TenantRequest] {
	return objectsIn(p, KindTenant, p.client.Tenants())
}

// path returns the collection's path in the mount.
func (o objects[T, Request]) path() string {
	return strings.TrimPrefix(o.collection.Path(), o.planner.client.Path(""))
}

// readAll returns the live objects by name. It passes over one that is deleted after it was listed.
func (o objects[T, Request]) readAll(ctx context.Context) (map[string]*T, error) {
	names, err := o.collection.List(ctx)
	if err != nil {
		return nil, err
	}
	all := map[string]*T{}
	for i, name := range names {
		o.planner.reportProgress(o.path()+" read", i, len(names))
		object, err := nilIfAbsent(o.collection.Get(ctx, name))
		if err != nil {
			return nil, err
		}
		if object != nil {
			all[name] = object
		}
	}
	return all, nil
}

// planWrite plans to give an object its declared fields. loses is what that takes away.
func (o objects[T, Request]) planWrite(declared declaration.Object, live *T, loses []string) {
	for _, field := range requiredFields[o.kind] {
		if live == nil && declared.Fields[field] == "" {
			o.planner.refuse(declared, "%s %s is new, and needs %s", o.kind, declared.Name, field)
		}
	}
	write := func(ctx context.Context, request Request) (T, error) {
		return o.collection.Write(ctx, declared.Name, request)
	}
	o.planner.add(writeStep(o.kind, o.path()+"/"+declared.Name, live, declared.Fields, loses, write)...)
}

func (o objects[T, Request]) deleteStep(name string) Step {
	run := func(ctx context.Context) error { return o.collection.Delete(ctx, name) }
	return Step{Action: Delete, Kind: o.kind, Name: o.path() + "/" + name, run: run}
}

// readIfListed is readAll for the peers, roles or zones of an owner. It reads nothing if the file leaves that list out.
func (o objects[T, Request]) readIfListed(ctx context.Context, owner declaration.Object) (map[string]*T, error) {
	if _, listed := owner.Lists[o.list()]; !listed {
		return nil, nil
	}
	return o.readAll(ctx)
}

// list is the key of the collection in the file.
func (o objects[T, Request]) list() string { return string(o.kind) + "s" }

// planList plans the peers, roles or zones of an owner, which is a pool or a tenant. prepare, unless it is nil, is called
// before each write is planned. It may adjust the two sides of the comparison, and returns what the write takes away.
func (o objects[T, Request]) planList(
	owner declaration.Object, live map[string]*T, prepare func(declared declaration.Object, live *T) []string,
) {
	for _, declared := range owner.Lists[o.list()] {
		var loses []string
		if prepare != nil {
			loses = prepare(declared, live[declared.Name])
		}
		o.planWrite(declared, live[declared.Name], loses)
	}
	for _, name := range undeclared(owner, o.list(), live) {
		o.planner.deletions = append(o.planner.deletions, o.deleteStep(name))
	}
}

// nilIfAbsent takes the results of a read. It goes by the status, because several codes mean that nothing is there: an
// AppRole, for one, is also absent if its auth method is not mounted.
func nilIfAbsent[T any](object T, err error) (*T, error) {
	if api.StatusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &object, nil
}
