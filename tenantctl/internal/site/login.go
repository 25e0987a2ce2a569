package site

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/site/declaration"
)

// planLogin plans what is missing of a login. admins is the tenant's entity_ids by then, and deferred is the fields of the
// tenant that are to be written along with the login's entity.
func (p *planner) planLogin(ctx context.Context, tenant declaration.Object, l *login, admins []string, deferred declaration.Fields) error {
	if l.foreign != "" {
		p.refuseTenant(tenant, "%s was not made by apply, which leaves it alone: "+
			"rename it, or give the tenant approle: false and entity_ids", l.foreign)
		return nil
	}
	if err := p.findAuthAccessor(ctx); err != nil {
		return err
	}
	if l.roleID == "" {
		l.roleID = roleIDPrefix + strings.ToLower(rand.Text())
	}
	roleChanges := changes(fieldsOf(l.role), declaration.Fields{"token_policies": declaration.Of([]string{p.Policy})})
	step := Step{Action: Update, Kind: KindLogin, Name: l.name, Changes: slices.Concat(roleChanges, changes(nil, deferred))}
	if l.role == nil || l.entity.Name != l.name {
		step.Action = Create
	}
	step.run = func(ctx context.Context) error {
		if len(roleChanges) > 0 {
			if err := p.writeAppRole(ctx, l); err != nil {
				return err
			}
		}
		if err := p.makeEntity(ctx, l); err != nil {
			return err
		}
		if err := p.addAdministrator(ctx, tenant.Name, l.entity.ID, admins, deferred["group_ids"].List()); err != nil {
			return err
		}
		// The name comes last, so that an entity which has it is known to have been in its tenant.
		return p.nameEntity(ctx, l)
	}
	if step.Action == Create || len(step.Changes) > 0 {
		p.add(step)
	}
	return p.planCredentials(ctx, tenant, l)
}

func (p *planner) writeAppRole(ctx context.Context, l *login) error {
	body := map[string]string{"token_policies": p.Policy}
	if l.role == nil {
		body["role_id"] = l.roleID
		body["token_ttl"] = "1h"
	}
	return p.post(ctx, l.rolePath, body)
}

// addAdministrator adds an entity to a tenant's administrators, unless it is one. If groups is nil, those stay as they are.
func (p *planner) addAdministrator(ctx context.Context, tenant, entityID string, admins, groups []string) error {
	if slices.Contains(admins, entityID) {
		return nil
	}
	_, err := p.client.Tenants().Write(ctx, tenant, api.TenantRequest{EntityIDs: including(admins, entityID), GroupIDs: groups})
	return err
}

// makeEntity has OpenBao make the entity along with its alias. The usual way, an alias with a canonical_id, would need
// the right to log in as any entity, and so to have its policies.
func (p *planner) makeEntity(ctx context.Context, l *login) error {
	if l.entity.ID != "" {
		return nil
	}
	err := p.post(ctx, "identity/entity-alias", map[string]string{"name": l.roleID, "mount_accessor": p.authAccessor})
	if err != nil {
		return err
	}
	l.entity, err = p.entityOf(ctx, l.roleID)
	if err == nil && l.entity.ID == "" {
		return errors.New("OpenBao does not show the entity that it has just made")
	}
	return err
}

func (p *planner) nameEntity(ctx context.Context, l *login) error {
	if l.entity.Name == l.name {
		return nil
	}
	return p.post(ctx, l.entityPath, map[string]string{"id": l.entity.ID})
}

// deleteLoginSteps returns the step that deletes a tenant's login, or nothing if it has none that this package made.
func (p *planner) deleteLoginSteps(tenant string) []Step {
	found := p.belongings[tenant]
	if found.loginErr != nil {
		const note = "Your token may not see AppRoles and entities, so none is deleted. That takes deploy/policies/onboarding.hcl."
		if p.Prune {
			p.plan.Notes = including(p.plan.Notes, note)
		}
		return nil
	}
	l := found.login
	if l.foreign != "" || l.roleID == "" {
		return nil
	}
	run := func(ctx context.Context) error { return p.deleteLogin(ctx, l) }
	return []Step{{Action: Delete, Kind: KindLogin, Name: l.name, run: run}}
}

func (p *planner) deleteLogin(ctx context.Context, l *login) error {
	// The onboarding policy allows an entity to be deleted only by this name, so one that lacks the name gets it first.
	if l.entity.ID != "" {
		if err := p.nameEntity(ctx, l); err != nil {
			return err
		}
	}
	if err := api.Delete(ctx, p.client, l.rolePath); err != nil {
		return err
	}
	return api.Delete(ctx, p.client, l.entityPath)
}
