package siteplan

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/tenantctl/internal/declaration"
	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

// mark starts each role ID that apply makes, and so the name of the alias too. An AppRole has no metadata to hold a
// mark, and this one is written along with the AppRole.
const mark = "tenantctl-"

type alias struct {
	Name     string `json:"name"`
	Accessor string `json:"mount_accessor"`
}

type entity struct {
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	Aliases []alias `json:"aliases"`
}

// login is as much as exists of a tenant's AppRole and entity.
type login struct {
	// name is that of both.
	name, rolePath string
	// role is nil if there is no AppRole. roleID may then still be known, from the entity's alias.
	role   declaration.Fields
	roleID string
	entity entity
	// foreign says what has the name, but was not made by apply.
	foreign string
}

// NamePrefix returns a mount as it is spelled in the names of policies, AppRoles and entities.
func NamePrefix(mount string) string { return strings.ReplaceAll(strings.Trim(mount, "/"), "/", "-") }

func (p *planner) readLogin(ctx context.Context, tenant string) (*login, error) {
	l := &login{name: NamePrefix(p.client.Path("")) + "." + tenant}
	l.rolePath = "auth/" + p.AuthMount + "/role/" + l.name
	err := p.fillLogin(ctx, l)
	if engine.Status(err) == http.StatusForbidden {
		err = fmt.Errorf("%w: give your token deploy/policies/onboarding.hcl too, or declare tenant %s with approle: false", err, tenant)
	}
	return l, err
}

func (p *planner) fillLogin(ctx context.Context, l *login) error {
	named, err := p.read(ctx, "identity/entity/name/"+l.name)
	if err != nil {
		return err
	}
	if l.role, err = p.read(ctx, l.rolePath); err != nil || l.role == nil && named == nil {
		return err
	}
	if err := p.findAccessor(ctx); err != nil {
		return err
	}
	if named != nil {
		l.entity = entity{named["id"].Text(), l.name, declaration.As[[]alias](named["aliases"])}
		own := slices.IndexFunc(l.entity.Aliases, func(a alias) bool { return a.Accessor == p.accessor && strings.HasPrefix(a.Name, mark) })
		if own < 0 {
			l.foreign = "the entity " + l.name
			return nil
		}
		l.roleID = l.entity.Aliases[own].Name
	}
	if l.role == nil {
		return nil
	}
	read, err := p.read(ctx, l.rolePath+"/role-id")
	if err != nil {
		return err
	}
	roleID := read["role_id"].Text()
	if !strings.HasPrefix(roleID, mark) || named != nil && roleID != l.roleID {
		l.foreign = "the AppRole " + l.name
		return nil
	}
	if l.roleID = roleID; named != nil {
		return nil
	}
	// A run that stopped before it named the entity has left it with the name that OpenBao chose.
	if l.entity, err = p.entityOf(ctx, roleID); l.entity.ID != "" && !strings.HasPrefix(l.entity.Name, "entity_") {
		l.foreign = fmt.Sprintf("the entity %q, which has the alias of AppRole %s,", l.entity.Name, l.name)
	}
	return err
}

func (p *planner) findAccessor(ctx context.Context) error {
	if p.accessor != "" {
		return nil
	}
	method, err := p.read(ctx, "sys/mounts/auth/"+p.AuthMount)
	if err != nil && engine.Status(err) != http.StatusBadRequest {
		return err
	}
	if method["type"].Text() != "approle" {
		return fault.Usage("auth/%s is not an AppRole method: run `bao auth enable -path=%[1]s approle`, or name the right one with --auth-mount", p.AuthMount)
	}
	p.accessor = method["accessor"].Text()
	return nil
}

func (p *planner) entityOf(ctx context.Context, roleID string) (entity, error) {
	found, err := engine.Write[declaration.Fields](ctx, p.client, "identity/lookup/entity", engine.Fields{"alias_name": roleID, "alias_mount_accessor": p.accessor})
	return entity{ID: found["id"].Text(), Name: found["name"].Text()}, err
}

// planLogin plans what is missing of a login. admins is the tenant's entity_ids by then, and withheld is the fields of the
// tenant that are to be written along with the login's entity.
func (p *planner) planLogin(
	ctx context.Context, tenant declaration.Object, l *login, admins []string, withheld declaration.Fields,
) error {
	if l.foreign != "" {
		p.refuse(tenant, "tenant %s: %s was not made by apply, which leaves it alone: rename it, or give the tenant approle: false and entity_ids", tenant.Name, l.foreign)
		return nil
	}
	if err := p.findAccessor(ctx); err != nil {
		return err
	}
	step := Step{Action: Update, Kind: "login", Name: l.name}
	step.Changes = changes(l.role, declaration.Fields{"token_policies": declaration.Of([]string{p.Policy})})
	writeRole := len(step.Changes) > 0
	if l.role == nil || l.entity.Name != l.name {
		step.Action = Create
	}
	step.Changes = append(step.Changes, changes(nil, withheld)...)
	if l.roleID == "" {
		l.roleID = mark + strings.ToLower(rand.Text())
	}
	step.run = func(ctx context.Context) error {
		if writeRole {
			fields := engine.Fields{"token_policies": p.Policy}
			if l.role == nil {
				fields["role_id"], fields["token_ttl"] = l.roleID, "1h"
			}
			if err := p.send(ctx, l.rolePath, fields); err != nil {
				return err
			}
		}
		if err := p.makeEntity(ctx, l); err != nil {
			return err
		}
		if err := p.admit(ctx, tenant.Name, l.entity.ID, admins, withheld); err != nil {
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

// admit adds an entity to a tenant's administrators, unless it is one.
func (p *planner) admit(ctx context.Context, tenant, entityID string, admins []string, withheld declaration.Fields) error {
	if slices.Contains(admins, entityID) {
		return nil
	}
	// The lists go as text, for the reason given in write.
	fields := engine.Fields{"entity_ids": strings.Join(including(admins, entityID), ",")}
	if groups, given := withheld["group_ids"]; given {
		fields["group_ids"] = strings.Join(groups.List(), ",")
	}
	return p.send(ctx, p.client.Path("tenants/"+tenant), fields)
}

// makeEntity has OpenBao make the entity along with its alias. The usual way, an alias with a canonical_id, would need
// the right to log in as any entity, and so to have its policies.
func (p *planner) makeEntity(ctx context.Context, l *login) error {
	if l.entity.ID != "" {
		return nil
	}
	err := p.send(ctx, "identity/entity-alias", engine.Fields{"name": l.roleID, "mount_accessor": p.accessor})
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
	return p.send(ctx, "identity/entity/name/"+l.name, engine.Fields{"id": l.entity.ID})
}

// planLogout returns the step that deletes a tenant's login, if it has one that apply made.
func (p *planner) planLogout(ctx context.Context, tenant string) ([]Step, error) {
	l, err := p.readLogin(ctx, tenant)
	switch {
	case engine.Status(err) == http.StatusForbidden:
		const note = "Your token may not see AppRoles and entities, so none is deleted. That takes deploy/policies/onboarding.hcl."
		if p.Prune && !slices.Contains(p.plan.Notes, note) {
			p.plan.Notes = append(p.plan.Notes, note)
		}
		return nil, nil
	case err != nil || l.foreign != "" || l.roleID == "":
		return nil, err
	}
	return []Step{{Action: Delete, Kind: "login", Name: l.name, run: func(ctx context.Context) error {
		// The policy deletes an entity only by this name.
		if l.entity.ID != "" {
			if err := p.nameEntity(ctx, l); err != nil {
				return err
			}
		}
		if err := engine.Delete(ctx, p.client, l.rolePath); err != nil {
			return err
		}
		return engine.Delete(ctx, p.client, "identity/entity/name/"+l.name)
	}}}, nil
}
