package web

import "strings"

// Menu is one group of links in the sidebar.
type Menu struct {
	Title string
	Items []MenuItem
}

// MenuItem is one link in the sidebar.
type MenuItem struct {
	Label, Icon, Path string
	Current           bool
}

// menus returns links to what the visitor can use.
func (r *Request) menus() []Menu {
	// An item is current on the pages below it too, unless it is the first page of its group.
	item := func(label, icon, path string) MenuItem {
		here := r.HTTP.URL.Path
		below := !strings.HasSuffix(path, "/") && strings.HasPrefix(here, path+"/")
		return MenuItem{label, icon, path, here == path || below}
	}
	var menus []Menu
	if r.Tenant.Name != "" {
		items := []MenuItem{
			item("Overview", "home", r.URL("/")),
			item("Records", "list", r.URL("/records")),
			item("History", "clock", r.URL("/history")),
		}
		if !r.Visitor.Workload {
			items = append(items, item("Keys", "key", r.URL("/keys")))
		}
		items = append(items, item("Certificates", "shield", r.URL("/certificates")))
		menus = append(menus, Menu{r.Tenant.Name, items})
	}
	if r.Visitor.Operator {
		menus = append(menus, Menu{"Site", []MenuItem{
			item("Status", "server", "/site/"),
			item("Doctor", "pulse", "/site/doctor"),
			item("Tenants", "users", "/site/tenants"),
			item("All certificates", "shield", "/site/certificates"),
		}})
	}
	if r.Visitor.SeveralTenants && !r.Visitor.Operator {
		menus = append(menus, Menu{"You", []MenuItem{item("Your tenants", "users", "/")}})
	}
	return menus
}
