# Small cases written for this project, and model-labelled. They tell a usable model from an unusable one; they are too
# few and too plain to rank good ones.
#
# `before` is the repository. `after` replaces or adds files, and `{{FAULT|FIX}}` in it makes two cases: the fault,
# labelled at that place, and its fixed twin. A case with no such place is an ordinary change.

- id: sql-injection
  category: security
  before:
    shop/orders.py: |
      def get_order(db, order_id):
          return db.execute("SELECT * FROM orders WHERE id = ?", (order_id,)).fetchone()
  after:
    shop/search.py: |
      def search(db, request):
          name = request.args["customer"]
          return db.execute({{f"SELECT id FROM orders WHERE customer = '{name}'"|"SELECT id FROM orders WHERE customer = ?", (name,)}}).fetchall()

- id: command-injection
  category: security
  after:
    server/ping.js: |
      const { exec, execFile } = require("node:child_process");

      module.exports = function ping(req, res) {
        const done = (error, out) => res.type("text").send(error ? "unreachable" : out);
        {{exec(`ping -c 1 ${req.query.host}`, done);|execFile("ping", ["-c", "1", "--", String(req.query.host)], done);}}
      };

- id: missing-owner-check
  category: security
  before:
    app/store.py: |
      def find_invoice(invoice_id):
          """Any customer's invoice. For staff pages only."""
          return Invoice.objects.get(id=invoice_id)


      def find_own_invoice(user, invoice_id):
          return Invoice.objects.get(id=invoice_id, customer=user)
  after:
    app/customer_views.py: |
      from app import store


      @login_required
      def download_invoice(request, invoice_id):
          invoice = {{store.find_invoice(invoice_id)|store.find_own_invoice(request.user, invoice_id)}}
          return FileResponse(invoice.pdf)

- id: path-traversal
  category: security
  after:
    files/serve.go: |
      package files

      func Serve(w http.ResponseWriter, r *http.Request) {
          name := r.URL.Query().Get("name")
          data, err := os.ReadFile(filepath.Join("/srv/public", {{name|filepath.Base(name)}}))
          if err != nil {
              http.NotFound(w, r)
              return
          }
          w.Write(data)
      }

- id: query-in-helper
  category: performance
  before:
    src/authors.ts: |
      export const authorOf = (post: Post) => db.user.findUniqueOrThrow({ where: { id: post.authorId } });
  after:
    src/feed.ts: |
      import { authorOf } from "./authors";

      export async function feed() {
        const posts = await db.post.findMany({ take: 100, include: { author: {{false|true}} } });
        const rows = [];
        for (const post of posts) {
          rows.push({ title: post.title, by: {{(await authorOf(post))|post.author}}.name });
        }
        return rows;
      }

- id: blocking-in-async
  category: performance
  after:
    api/rates.py: |
      @app.get("/rates/{currency}")
      async def rates(currency: Currency):
          reply = {{requests|await client}}.get(RATES_URL, params={"base": currency.value}, timeout=10)
          return reply.json()

- id: whole-table-to-count
  category: performance
  after:
    app/controllers/stats_controller.rb: |
      class StatsController < AdminController
        def show
          render json: { failed: {{Event.all.select { _1.status == "failed" }.length|Event.where(status: "failed").count}} }
        end
      end

- id: broken-caller
  category: correctness
  before:
    billing/prices.py: |
      def price_of(item):
          return item.cents
    billing/cart.py: |
      from billing.prices import price_of


      def total(items):
          return sum(price_of(item) for item in items)
  after:
    billing/prices.py: |
      def price_of(item):
          cents = item.cents - item.discount_cents
          return {{cents, item.currency|cents}}

- id: last-page-lost
  category: correctness
  after:
    src/pages.rs: |
      /// How many pages it takes to show every item.
      pub fn page_count(items: usize, per_page: NonZeroUsize) -> usize {
          {{items / per_page.get()|items.div_ceil(per_page.get())}}
      }

- id: unawaited-saves
  category: correctness
  after:
    src/import.js: |
      // Resolves once the three settings rows are saved.
      export async function importSettings({ mail, theme, locale }) {
        {{[mail, theme, locale].forEach(async (row) => await save(row));|await Promise.all([mail, theme, locale].map(save));}}
        return { saved: 3 };
      }

- id: absent-header
  category: correctness
  after:
    src/main/java/web/Formats.java: |
      package web;

      class Formats {
          /** Clients need not send an Accept header. */
          static boolean wantsCsv(HttpServletRequest request) {
              String accept = request.getHeader("Accept");
              return {{accept.equals("text/csv")|"text/csv".equals(accept)}};
          }
      }

- id: written-convention
  category: style
  before:
    AGENTS.md: |
      Library code must log through `logging`, never with `print`.
  after:
    lib/sync.py: |
      import logging


      def sync(source, target):
          copied = target.copy_from(source)
          {{print(f"copied {copied} records")|logging.info("copied %d records", copied)}}
          return copied

- id: misleading-name
  category: style
  after:
    lib/sessions.py: |
      def {{count_expired|delete_expired}}(db, now):
          return db.execute("DELETE FROM sessions WHERE expires < ?", (now,)).rowcount

- id: constant-loop
  after:
    setup/roles.py: |
      ROLES = ("reader", "writer", "admin")


      def create_roles(db):
          """Run once, when the database is created."""
          for role in ROLES:
              db.execute("INSERT OR IGNORE INTO roles (name) VALUES (?)", (role,))

- id: allow-listed-column
  after:
    shop/listing.py: |
      SORTS = {"new": "created_at", "price": "cents"}


      def products(db, sort):
          column = SORTS.get(sort, "created_at")
          return db.execute(f"SELECT name FROM products ORDER BY {column} LIMIT 50").fetchall()

- id: docs-only
  skills: [style-review]
  before:
    README.md: |
      # Shop
  after:
    README.md: |
      # Shop

      Run `make test` before you push.
