package siteplan

import (
	"context"
	"net/http"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

// read returns nil if nothing is at the path.
func (p *planner) read(ctx context.Context, path string) (declaration.Fields, error) {
	fields, err := engine.Read[declaration.Fields](ctx, p.client, path, nil)
	if engine.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	return fields, err
}

// readAll returns the objects under a path of the mount, by name.
func (p *planner) readAll(ctx context.Context, below string) (map[string]declaration.Fields, error) {
	names, err := engine.List(ctx, p.client, p.client.Path(below))
	if err != nil {
		return nil, err
	}
	all := map[string]declaration.Fields{}
	for i, name := range names {
		p.tick(below+" read", i, len(names))
		fields, err := p.read(ctx, p.client.Path(below+"/"+name))
		if err != nil {
			return nil, err
		}
		if fields != nil {
			all[name] = fields
		}
	}
	return all, nil
}

func (p *planner) send(ctx context.Context, path string, fields engine.Fields) error {
	_, err := engine.Write[struct{}](ctx, p.client, path, fields)
	return err
}

func (p *planner) tick(what string, done, total int) {
	if done > 0 && done%100 == 0 {
		p.Progress("%d of %d %s", done, total, what)
	}
}
