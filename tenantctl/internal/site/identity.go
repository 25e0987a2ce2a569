package site

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// roleIDPrefix starts each role ID that this package makes, and so the name of the alias too. That is how it knows its
// own logins, since an AppRole has no metadata, and the role ID is written along with the AppRole.
const roleIDPrefix = "tenantctl-"

// appRole, entity and alias are OpenBao's own objects and not the engine's, so package api has no types for them.
type appRole struct {
	TokenPolicies []string `json:"token_policies"`
	BindSecretID  bool     `json:"bind_secret_id"`
}

type entity struct {
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	Aliases []alias `json:"aliases"`
}

type alias struct {
	Name     string `json:"name"`
	Accessor string `json:"mount_accessor"`
}

// login is as much as exists of a tenant's AppRole and entity.
type login struct {
	// name is the name of both.
	name                 string
	rolePath, entityPath string
	// role is nil if there is no AppRole. roleID may then still be known, from the entity's alias.
	role   *appRole
	roleID string
	entity entity
	// foreign describes an object that has the name, and that someone else made. It is empty if there is none.
	foreign string
	// settled says that the login administers its tenant, and needs no change. roleID and foreign have then not been read.
	settled bool
}

// namePrefix returns the mount as it is spelled in the names of policies, AppRoles and entities.
func namePrefix(client *api.Client) string {
	return strings.ReplaceAll(strings.Trim(client.Path(""), "/"), "/", "-")
}

func (p *planner) newLogin(tenant string) *login {
	name := namePrefix(p.client) + "." + tenant
	rolePath := "auth/" + p.session.Settings.AuthMount + "/role/" + name
	return &login{name: name, rolePath: rolePath, entityPath: "identity/entity/name/" + name}
}

func (p *planner) readLogin(ctx context.Context, tenant string) (*login, error) {
	l := p.newLogin(tenant)
	return l, p.fillLogin(ctx, l)
}

// explainDenial adds the mend to the error of a token that may not read a tenant's login.
func explainDenial(err error, tenant string) error {
	if api.CodeOf(err) != api.CodePermissionDenied {
		return err
	}
	return fmt.Errorf("%w: give your token deploy/policies/onboarding.hcl too, or declare tenant %s with approle: false", err, tenant)
}

func (p *planner) fillLogin(ctx context.Context, l *login) error {
	named, err := nilIfAbsent(api.Read[entity](ctx, p.client, l.entityPath, nil))
	if err != nil {
		return err
	}
	l.role, err = nilIfAbsent(api.Read[appRole](ctx, p.client, l.rolePath, nil))
	if err != nil || l.role == nil && named == nil {
		return err
	}
	if err := p.findAuthAccessor(ctx); err != nil {
		return err
	}
	if named != nil {
		// OpenBao finds an entity's name in any case, so it may answer with another spelling.
		l.entity = entity{ID: named.ID, Name: l.name}
		isOurs := func(a alias) bool { return a.Accessor == p.authAccessor && strings.HasPrefix(a.Name, roleIDPrefix) }
		ours := slices.IndexFunc(named.Aliases, isOurs)
		if ours < 0 {
			l.foreign = "the entity " + l.name
			return nil
		}
		l.roleID = named.Aliases[ours].Name
	}
	if l.role == nil {
		return nil
	}

	roleID, err := p.readRoleID(ctx, l)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(roleID, roleIDPrefix) || named != nil && roleID != l.roleID {
		l.foreign = "the AppRole " + l.name
		return nil
	}
	l.roleID = roleID
	if named != nil {
		return nil
	}
	// A run that stopped before it named the entity has left it with the name that OpenBao chose.
	l.entity, err = p.entityOf(ctx, roleID)
	if l.entity.ID != "" && !strings.HasPrefix(l.entity.Name, "entity_") {
		l.foreign = fmt.Sprintf("the entity %q, which has the alias of AppRole %s,", l.entity.Name, l.name)
	}
	return err
}

// readRoleID returns "" if the AppRole has just been deleted.
func (p *planner) readRoleID(ctx context.Context, l *login) (string, error) {
	type answer struct {
		RoleID string `json:"role_id"`
	}
	found, err := nilIfAbsent(api.Read[answer](ctx, p.client, l.rolePath+"/role-id", nil))
	if found == nil {
		return "", err
	}
	return found.RoleID, nil
}

func (p *planner) hasSecretID(ctx context.Context, l *login) (bool, error) {
	accessors, err := api.List(ctx, p.client, l.rolePath+"/secret-id")
	return len(accessors) > 0, err
}

func (p *planner) findAuthAccessor(ctx context.Context) error {
	p.authAccessorMu.Lock()
	defer p.authAccessorMu.Unlock()
	if p.authAccessor != "" {
		return nil
	}
	type authMethod struct {
		Type     string `json:"type"`
		Accessor string `json:"accessor"`
	}
	mount := p.session.Settings.AuthMount
	method, err := nilIfAbsent(api.Read[authMethod](ctx, p.client, "sys/mounts/auth/"+mount, nil))
	// This path answers 400 if nothing is mounted there.
	if err != nil && api.StatusOf(err) != http.StatusBadRequest {
		return err
	}
	if method == nil || method.Type != "approle" {
		return fault.Usage("auth/%s is not an AppRole method: "+
			"run `bao auth enable -path=%[1]s approle`, or name the right one with --auth-mount", mount)
	}
	p.authAccessor = method.Accessor
	return nil
}

// entityOf returns the entity that a role ID logs in as. Its ID is empty if there is none.
func (p *planner) entityOf(ctx context.Context, roleID string) (entity, error) {
	query := map[string]string{"alias_name": roleID, "alias_mount_accessor": p.authAccessor}
	return api.Write[entity](ctx, p.client, "identity/lookup/entity", query)
}

// post writes to a path of OpenBao that is outside the engine.
func (p *planner) post(ctx context.Context, path string, body map[string]string) error {
	_, err := api.Write[struct{}](ctx, p.client, path, body)
	return err
}
