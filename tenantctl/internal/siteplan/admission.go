package siteplan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

// planTenantAndLogin plans the tenant's own fields, and decides whether it is to have a login.
func (p *planner) planTenantAndLogin(
	ctx context.Context, tenant declaration.Object, live declaration.Fields, loses []string,
) error {
	path, wanted := "tenants/"+tenant.Name, maps.Clone(tenant.Fields)
	delete(wanted, declaration.AppRole)
	if tenant.Fields[declaration.AppRole] == declaration.Of(false) {
		p.write("tenant", path, live, wanted, loses)
		steps, err := p.planLogout(ctx, tenant.Name)
		p.deletions = append(p.deletions, steps...)
		return err
	}

	l, err := p.readLogin(ctx, tenant.Name)
	if err != nil {
		return err
	}
	if ids := wanted["entity_ids"].List(); ids != nil && slices.Contains(live["entity_ids"].List(), l.entity.ID) {
		wanted["entity_ids"] = declaration.Of(including(ids, l.entity.ID))
	}
	if live == nil && l.foreign == "" && l.entity.Name == l.name {
		p.inheritLogin(tenant, l, wanted)
	}
	admins := merged(live, wanted)["entity_ids"].List()
	due, err := p.loginIsDue(ctx, tenant, live, l, admins)
	if err != nil {
		return err
	}
	if !due {
		p.write("tenant", path, live, wanted, loses)
		return nil
	}

	// The tenant goes first, so that no login is left that belongs to none. Its first administrators wait for the login:
	// after a run that stopped in between, they would make it look like a tenant that was onboarded by hand.
	withheld := declaration.Fields{}
	for _, field := range []string{"entity_ids", "group_ids"} {
		if l.roleID == "" && !administered(live) && len(wanted[field].List()) > 0 {
			withheld[field] = wanted[field]
			delete(wanted, field)
		}
	}
	p.write("tenant", path, live, wanted, loses)
	return p.planLogin(ctx, tenant, l, admins, withheld)
}

// inheritLogin gives a new tenant the login that an earlier one of its name has left behind. In a mount that was rebuilt,
// that is the same tenant. Elsewhere it may be another's, so the file has to ask.
func (p *planner) inheritLogin(tenant declaration.Object, l *login, wanted declaration.Fields) {
	if !p.emptyMount && tenant.Fields[declaration.AppRole] != declaration.Of(true) {
		p.refuse(tenant, "tenant %s: the login %s is left from an earlier tenant of that name: "+
			"delete that AppRole and entity, or let its holder in with approle: true", tenant.Name, l.name)
	}
	wanted["entity_ids"] = declaration.Of(including(wanted["entity_ids"].List(), l.entity.ID))
}

// loginIsDue reports whether apply is to make or keep up a tenant's login. It never undoes what a person did to cut one off.
func (p *planner) loginIsDue(
	ctx context.Context, tenant declaration.Object, live declaration.Fields, l *login, admins []string,
) (bool, error) {
	asked := tenant.Fields[declaration.AppRole] == declaration.Of(true)
	if l.roleID == "" {
		due := asked || !administered(live)
		if !due && p.Credentials != "" {
			p.note("Tenant %s has administrators of its own, so it gets no credentials. For a further login, give it approle: true.",
				tenant.Name)
		}
		return due, nil
	}
	if l.foreign == "" && !slices.Contains(admins, l.entity.ID) {
		finished, err := p.wasFinished(ctx, l)
		if err != nil {
			return false, err
		}
		if finished {
			p.note("The login %s was taken out of tenant %s, and stays out. "+
				"For a new one, delete the AppRole and the entity of that name, and give the tenant approle: true.", l.name, tenant.Name)
			return false, nil
		}
	}
	if l.role == nil && !asked {
		p.note("The AppRole %s was deleted, and stays so. For a new one, give tenant %s approle: true.", l.name, tenant.Name)
		return false, nil
	}
	return true, nil
}

// wasFinished tells a login that has been in its tenant from one that a run left half made. The entity gets its name, and
// the AppRole a secret ID, only after that.
func (p *planner) wasFinished(ctx context.Context, l *login) (bool, error) {
	if l.entity.Name == l.name || l.role["bind_secret_id"] == declaration.Of(false) {
		return true, nil
	}
	secretIDs, err := engine.List(ctx, p.client, l.rolePath+"/secret-id")
	return len(secretIDs) > 0, err
}

func administered(tenant declaration.Fields) bool {
	return len(tenant["entity_ids"].List()) > 0 || len(tenant["group_ids"].List()) > 0
}

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}
