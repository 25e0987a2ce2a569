package site

import (
	"context"
	"maps"
	"slices"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// planTenantAndLogin plans the tenant's own fields, and decides whether it is to have a login.
func (p *planner) planTenantAndLogin(ctx context.Context, tenant declaration.Object, live *api.Tenant, loses []string) error {
	wanted := tenant
	wanted.Fields = maps.Clone(tenant.Fields)
	delete(wanted.Fields, declaration.AppRole)
	if tenant.Fields[declaration.AppRole] == declaration.Of(false) {
		p.tenantObjects().planWrite(wanted, live, loses)
		p.deletions = append(p.deletions, p.deleteLoginSteps(tenant.Name)...)
		return nil
	}

	l := p.belongings[tenant.Name].login
	// The file cannot know the ID of the login's entity, so a list that it declares does not push that entity out.
	declaredIDs := wanted.Fields["entity_ids"].List()
	keepsLogin := live != nil && declaredIDs != nil && slices.Contains(live.EntityIDs, l.entity.ID)
	inheritsLogin := live == nil && l.foreign == "" && l.entity.Name == l.name
	if keepsLogin || inheritsLogin {
		wanted.Fields["entity_ids"] = declaration.Of(including(declaredIDs, l.entity.ID))
	}
	// In a mount that was rebuilt, a login that is left over is the same tenant's. Elsewhere it may be another's, so the
	// file has to ask for it.
	if inheritsLogin && !p.emptyMount && !asksForLogin(tenant) {
		p.refuseTenant(tenant, "the login %s is left from an earlier tenant of that name: "+
			"delete that AppRole and entity, or let its holder in with approle: true", l.name)
	}

	if l.settled {
		p.tenantObjects().planWrite(wanted, live, loses)
		return nil
	}

	admins := patched(live, wanted.Fields).EntityIDs
	needed, err := p.needsLogin(ctx, tenant, live, l, admins)
	if err != nil {
		return err
	}
	if !needed {
		p.tenantObjects().planWrite(wanted, live, loses)
		return nil
	}

	// The tenant goes first, so that no login is left that belongs to none. Its first administrators wait for the login,
	// because after a run that stopped in between they would make it look like a tenant that was onboarded by hand.
	deferred := declaration.Fields{}
	for _, field := range []string{"entity_ids", "group_ids"} {
		if l.roleID == "" && !hasAdministrators(live) && len(wanted.Fields[field].List()) > 0 {
			deferred[field] = wanted.Fields[field]
			delete(wanted.Fields, field)
		}
	}
	p.tenantObjects().planWrite(wanted, live, loses)
	return p.planLogin(ctx, tenant, l, admins, deferred)
}

// needsLogin reports whether the plan is to make or maintain a tenant's login. It never undoes what a person did to cut
// one off.
func (p *planner) needsLogin(ctx context.Context, tenant declaration.Object, live *api.Tenant, l *login, admins []string) (bool, error) {
	if l.roleID == "" {
		needed := asksForLogin(tenant) || !hasAdministrators(live)
		if !needed && p.Credentials != "" {
			p.note("Tenant %s has administrators of its own, so it gets no credentials. For a further login, give it approle: true.",
				tenant.Name)
		}
		return needed, nil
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
	if l.role == nil && !asksForLogin(tenant) {
		p.note("The AppRole %s was deleted, and stays so. For a new one, give tenant %s approle: true.", l.name, tenant.Name)
		return false, nil
	}
	return true, nil
}

// wasFinished distinguishes a login that has been in its tenant from one that a run left half made. The entity gets its
// name, and the AppRole a secret ID, only after the login has joined the tenant.
func (p *planner) wasFinished(ctx context.Context, l *login) (bool, error) {
	if l.entity.Name == l.name || l.role != nil && !l.role.BindSecretID {
		return true, nil
	}
	return p.hasSecretID(ctx, l)
}

func asksForLogin(tenant declaration.Object) bool {
	return tenant.Fields[declaration.AppRole] == declaration.Of(true)
}

func hasAdministrators(tenant *api.Tenant) bool {
	return tenant != nil && (len(tenant.EntityIDs) > 0 || len(tenant.GroupIDs) > 0)
}
