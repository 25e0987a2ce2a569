package console

import (
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/certpages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/historypages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/homepage"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/keypages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/recordpages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/sitepages"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// views has the routes of each group of views.
var views = [][]web.Route{
	web.StaticRoutes(),
	homepage.Routes(),
	keypages.Routes(),
	certpages.Routes(),
	recordpages.Routes(),
	historypages.Routes(),
	sitepages.Routes(),
}
