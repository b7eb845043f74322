//! For an administrator who is locked out.

use anyhow::Result;
use app::PersonChange;
use reqwest::Method;

use super::remote::Place;

#[derive(clap::Args)]
pub struct Arguments {
    /// Whose password it is
    name: String,
    #[command(flatten)]
    place: Place,
}

pub async fn run(Arguments { name, place }: Arguments) -> Result<()> {
    let password = app::new_password();
    if let Some(remote) = place.remote()? {
        let request = remote
            .request(Method::PATCH, web::api(&[&"people", &name]).trim_start_matches("/api/v1/"));
        remote.send(request.json(&serde_json::json!({"password": password}))).await?;
    } else {
        storage::DataFolder::check_has_data(place.data.as_deref().unwrap_or("".as_ref()))?;
        let change = PersonChange { password: Some(password.clone()), role: None };
        place
            .in_folder(async |app, caller| Ok(app.change_person(caller, &name, change).await?))
            .await?;
    }
    super::print(
        format!("{name} is signed out everywhere, and has the new password\n{password}\n")
            .as_bytes(),
    )
}
