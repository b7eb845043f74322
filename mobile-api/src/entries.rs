//! Sources, zones, targets and complaints. Each kind has the same four routes.

macro_rules! routes_of {
    ($module:ident, $kind:ident, $record:ident, $list:ident, $all:literal, $one:literal) => {
        pub mod $module {
            use app::{App, $kind};
            use axum::{Json, http::StatusCode};
            use utoipa_axum::{router::OpenApiRouter, routes};

            use crate::{
                ApiError,
                error::Problem,
                extract::{Body, Call, Path, Reply},
            };

            #[derive(serde::Serialize, utoipa::ToSchema)]
            struct $record {
                id: String,
                entry: $kind,
            }

            #[derive(serde::Serialize, utoipa::ToSchema)]
            struct $list {
                entries: Vec<$record>,
            }

            /// All of them, by id.
            #[utoipa::path(get, path = $all, tag = "studies", operation_id = concat!("list_", stringify!($module)),
                responses((status = 200, body = $list), (status = "default", body = Problem)))]
            async fn list(Call(app, caller): Call) -> Reply<$list> {
                let all = app.entries(&caller)?.into_iter();
                Ok(Json($list { entries: all.map(|own| $record { id: own.id, entry: own.entry }).collect() }))
            }

            /// One of them.
            #[utoipa::path(get, path = $one, tag = "studies", operation_id = concat!("get_of_", stringify!($module)),
                params(("id" = String, Path)), responses((status = 200, body = $record), (status = "default", body = Problem)))]
            async fn get(Call(app, caller): Call, Path(id): Path<String>) -> Reply<$record> {
                Ok(Json($record { entry: app.entry(&caller, &id)?, id }))
            }

            /// Creates one, or replaces it.
            #[utoipa::path(put, path = $one, tag = "studies", operation_id = concat!("save_in_", stringify!($module)),
                params(("id" = String, Path)), request_body = $kind,
                responses((status = 200, body = $record), (status = "default", body = Problem)))]
            async fn save(Call(app, caller): Call, Path(id): Path<String>, Body(entry): Body<$kind>) -> Reply<$record> {
                let saved = app.save_entry(&caller, &id, entry).await?;
                Ok(Json($record { id: saved.id, entry: saved.entry }))
            }

            /// Removes one.
            #[utoipa::path(delete, path = $one, tag = "studies", operation_id = concat!("remove_from_", stringify!($module)),
                params(("id" = String, Path)), responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
            async fn remove(Call(app, caller): Call, Path(id): Path<String>) -> Result<StatusCode, ApiError> {
                app.remove_entry::<$kind>(&caller, &id).await?;
                Ok(StatusCode::NO_CONTENT)
            }

            pub fn routes() -> OpenApiRouter<App> {
                OpenApiRouter::new().routes(routes!(list)).routes(routes!(get, save, remove))
            }
        }
    };
}

routes_of!(sources, Source, SourceRecord, SourceList, "/api/v1/sources", "/api/v1/sources/{id}");
routes_of!(zones, ControlZone, ZoneRecord, ZoneList, "/api/v1/zones", "/api/v1/zones/{id}");
routes_of!(targets, Target, TargetRecord, TargetList, "/api/v1/targets", "/api/v1/targets/{id}");
routes_of!(
    complaints,
    Complaint,
    ComplaintRecord,
    ComplaintList,
    "/api/v1/complaints",
    "/api/v1/complaints/{id}"
);
