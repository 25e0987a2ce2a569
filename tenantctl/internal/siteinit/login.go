package siteinit

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/credential"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
)

// appRole is the DNS server's login. The server renews its token, and logs in again when that ends.
type appRole struct {
	Policies []string `json:"token_policies"`
	TTL      string   `json:"token_ttl"`
	MaxTTL   string   `json:"token_max_ttl"`
}

// ensureLogin gives the DNS server an AppRole that can read the feeds of its pools, and no other.
func (p *pass) ensureLogin(ctx context.Context) error {
	if err := p.ensureAppRoleMethod(ctx); err != nil {
		return err
	}
	pools := slices.Compact(slices.Sorted(slices.Values(p.Pools)))
	name := p.policies.For(install.DNS).Name + "." + strings.Join(pools, ".")
	rolePath := "auth/" + p.session.Settings.AuthMount + "/role/" + name
	roleID, err := p.readRoleID(ctx, rolePath)
	if err != nil {
		return err
	}
	if p.folderHasOtherLogin(roleID) {
		if p.newSite {
			return fault.Usage("%s has the login of another site, which would be lost: name another --dir, or move %s and %s away",
				p.Dir, roleIDFile, secretIDFile)
		}
		p.note("%s has a login that site init did not make here, and it was kept. For a new one, move %s and %s away.",
			p.Dir, roleIDFile, secretIDFile)
		return nil
	}
	if roleID != "" {
		return p.ensureSecretID(ctx, rolePath)
	}

	role := appRole{TTL: "1h", MaxTTL: "24h"}
	for _, pool := range pools {
		role.Policies = append(role.Policies, p.policies.ForPool(pool).Name)
	}
	err = p.do("make the AppRole "+name, func() error { return post(ctx, p.client, rolePath, role) })
	if err != nil {
		return err
	}
	return p.makeSecretID(ctx, rolePath)
}

func (p *pass) ensureAppRoleMethod(ctx context.Context) error {
	type method struct {
		Type string `json:"type"`
	}
	methods, err := api.Read[map[string]method](ctx, p.client, "sys/auth", nil)
	if err != nil {
		return err
	}
	path := p.session.Settings.AuthMount
	switch live := methods[path+"/"]; live.Type {
	case "approle":
		return nil
	case "":
		return p.do("enable AppRole at auth/"+path, func() error { return post(ctx, p.client, "sys/auth/"+path, method{"approle"}) })
	default:
		return fault.Usage("auth/%s is a method of the type %s: name another path for AppRole with --auth-mount", path, live.Type)
	}
}

// readRoleID returns "" if the AppRole or its method does not exist.
func (p *pass) readRoleID(ctx context.Context, rolePath string) (string, error) {
	type answer struct {
		RoleID string `json:"role_id"`
	}
	role, err := api.Read[answer](ctx, p.client, rolePath+"/role-id", nil)
	if code := api.CodeOf(err); code == api.CodeNotFound || code == api.CodeNotMounted {
		return "", nil
	}
	return role.RoleID, err
}

func (p *pass) folderHasOtherLogin(roleID string) bool {
	if !exists(p.inFolder(secretIDFile)) && !exists(p.inFolder(roleIDFile)) {
		return false
	}
	saved, err := credential.Token(p.inFolder(roleIDFile))
	return err != nil || saved != roleID
}

// ensureSecretID asks OpenBao, and not the folder, so that files which went to the DNS server's machine are not made again.
func (p *pass) ensureSecretID(ctx context.Context, rolePath string) error {
	accessors, err := api.List(ctx, p.client, rolePath+"/secret-id")
	if err != nil {
		return err
	}
	if len(accessors) == 0 {
		return p.makeSecretID(ctx, rolePath)
	}
	if !exists(p.inFolder(secretIDFile)) {
		p.note("The DNS server has a secret ID already, which is not in %s. For a further one, save the output of "+
			"`bao read -field=role_id %[2]s/role-id` and `bao write -f -field=secret_id %[2]s/secret-id` there as %s and %s.",
			p.Dir, rolePath, roleIDFile, secretIDFile)
	}
	return nil
}

func (p *pass) makeSecretID(ctx context.Context, rolePath string) error {
	return p.do("write "+p.inFolder(roleIDFile)+" and "+p.inFolder(secretIDFile), func() error {
		roleID, err := p.readRoleID(ctx, rolePath)
		if err != nil {
			return err
		}
		// The files go first, so that OpenBao never has a secret ID that nobody knows.
		secretID := rand.Text() + rand.Text()
		if err := privatefile.Write(p.inFolder(roleIDFile), roleID+"\n"); err != nil {
			return err
		}
		if err := privatefile.Write(p.inFolder(secretIDFile), secretID+"\n"); err != nil {
			return err
		}
		return post(ctx, p.client, rolePath+"/custom-secret-id", map[string]string{"secret_id": secretID})
	})
}
