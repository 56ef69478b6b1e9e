use a2a_runtime::client::{CallError, Connection, Paused};
use a2a_runtime::http::{Request as HttpRequest, StatusCode};
use a2a_runtime::prelude::*;
use a2a_runtime::protocol::TaskState;
use a2a_runtime::{Handle, ManualClock};
use purchasing::approvals::LARGE;
use purchasing::{Books, DAY, PurchaseError, Purchasing, PurchasingClient, Request, host, webhook};
use std::time::Duration;
use tower::ServiceExt;

struct Office {
    books: Books,
    connection: Connection,
    handle: Handle,
}

fn desk(cents: u64) -> Request {
    Request { item: "=A desk".into(), cents }
}

fn quote() -> File {
    File::new("%PDF-1.7", "application/pdf")
}

fn receipt(cents: u64) -> File {
    File::new(format!("booking,item,cents,tracking\n1,'=A desk,{cents},T-1\n"), "text/csv").named("receipt.csv")
}

impl Office {
    async fn open(budget: u64) -> Result<Self, BoxError> {
        let tokens = host::callers(str::to_owned);
        let (books, supplier) = (Books::with_budget(budget), Connection::in_process(supplier::Supplier).await?);
        let set_up = |server: Server| server.authenticator(tokens).peer("supplier", supplier).clock(ManualClock::new());
        let connection = Connection::in_process_with(Purchasing { books: books.clone() }, set_up).await?;
        Ok(Self { books, handle: connection.handle().ok_or("no handle")?, connection })
    }

    fn clerk(&self) -> Result<PurchasingClient, BoxError> {
        Ok(self.connection.with_bearer("clerk")?.into())
    }

    async fn request(&self, cents: u64) -> Result<Paused<File, PurchaseError>, BoxError> {
        Ok(self.clerk()?.purchase(desk(cents), quote()).await?.paused()?)
    }

    async fn decide(&self, who: &str, purchase: &Paused<File, PurchaseError>, granted: bool) -> Result<(), BoxError> {
        self.connection.with_bearer(who)?.answer(purchase.pause(), granted).await?;
        self.settle(&purchase.task().id).await
    }

    /// Lets time pass until the supplier has replied.
    async fn settle(&self, order: &str) -> Result<(), BoxError> {
        self.handle.idle().await?;
        while self.status(order).await?.starts_with("Ordering") {
            self.handle.advance(Duration::from_secs(1)).await?;
        }
        Ok(())
    }

    async fn ship(&self, order: &str, token: &str) -> Result<StatusCode, BoxError> {
        let request = HttpRequest::post(format!("/shipments/{order}"))
            .header("authorization", format!("Bearer {token}"))
            .header("content-type", "application/json")
            .body(r#"{"tracking": "T-1"}"#.to_owned())?;
        Ok(webhook::routes(self.handle.clone(), "supplier".into()).oneshot(request).await?.status())
    }

    async fn status(&self, order: &str) -> Result<String, BoxError> {
        Ok(self
            .handle
            .get(order)
            .await?
            .status
            .message
            .and_then(|message| Some(message.text()?.into()))
            .unwrap_or_default())
    }
}

#[test]
fn keeps_its_contract() -> Result<(), a2a_build::Error> {
    a2a_build::check::<Purchasing>("contract.json")
}

#[tokio::test]
async fn a_direct_call_reserves_and_says_how_it_goes_on() -> Result<(), BoxError> {
    let agent = Purchasing { books: Books::with_budget(1000) };
    let step = agent.purchase(&Context::detached().with_task_id("first"), desk(300), quote()).await?;
    assert_eq!(
        (step.method(), step.deadline(), agent.books.left()),
        (Some("approved"), Some((2 * DAY, "escalate")), 700)
    );
    Ok(())
}

#[tokio::test]
async fn books_a_purchase_once_it_is_approved_and_has_shipped() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let purchase = office.request(300).await?;
    let order = &purchase.task().id;
    office.decide("manager", &purchase, true).await?;
    assert_eq!(office.ship(order, "guess").await?, StatusCode::UNAUTHORIZED);
    office.handle.advance(14 * DAY).await?;
    assert!(office.status(order).await?.contains("is overdue"));
    assert_eq!(office.ship(order, "supplier").await?, StatusCode::NO_CONTENT);
    assert_eq!(purchase.wait().await?.done()?, receipt(300));
    assert_eq!(office.books.left(), 700);
    Ok(())
}

#[tokio::test]
async fn escalates_to_the_director_after_two_days() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let unanswered = office.request(300).await?;
    office.handle.advance(2 * DAY).await?;
    assert!(office.decide("manager", &unanswered, true).await.is_err());
    let escalated = unanswered.wait().await?.paused()?;
    office.decide("director", &escalated, true).await?;
    assert!(office.status(&escalated.task().id).await?.contains("has been placed"));
    Ok(())
}

#[tokio::test]
async fn an_early_webhook_and_an_outage_lose_nothing() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let purchase = office.request(300).await?;
    office.ship(&purchase.task().id, "supplier").await?;
    office.books.set_down(true);
    office.decide("manager", &purchase, true).await?;
    office.handle.advance(DAY / 4).await?;
    assert_eq!(office.handle.get(&purchase.task().id).await?.status.state, TaskState::Working);
    office.books.set_down(false);
    office.handle.advance(DAY / 24).await?;
    assert_eq!(purchase.wait().await?.done()?, receipt(300));
    Ok(())
}

#[tokio::test]
async fn gives_the_money_back_after_a_denial_a_cancel_or_an_expiry() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let (denied, canceled, _forgotten) =
        (office.request(100).await?, office.request(200).await?, office.request(400).await?);
    let too_dear = office.clerk()?.purchase(desk(301), quote()).await;
    assert!(matches!(too_dear, Err(CallError::Skill(PurchaseError::OverBudget { left: 300 }))));
    canceled.cancel().await?;
    office.decide("manager", &denied, false).await?;
    assert_eq!(office.books.left(), 600);
    office.handle.advance(32 * DAY).await?;
    assert_eq!(office.books.left(), 1000);
    Ok(())
}

#[tokio::test]
async fn a_large_sum_needs_two_different_approvers_and_the_first_may_lower_it() -> Result<(), BoxError> {
    let office = Office::open(3 * LARGE).await?;
    let first = office.request(3 * LARGE).await?;
    assert_eq!(first.pause().files, [quote()]);
    let lowered = serde_json::json!({"granted": true, "cents": 2 * LARGE});
    office.connection.with_bearer("manager")?.answer(first.pause(), lowered).await?;
    let second = first.wait().await?.paused()?;
    assert_eq!((&second.pause().shown[0]["cents"], office.books.left()), (&(2 * LARGE).into(), LARGE));
    assert!(office.decide("manager", &second, true).await.is_err());
    office.decide("director", &second, true).await?;
    office.ship(&second.task().id, "supplier").await?;
    assert_eq!(second.wait().await?.done()?, receipt(2 * LARGE));
    Ok(())
}

#[tokio::test]
async fn the_suppliers_card_still_takes_our_calls() -> Result<(), BoxError> {
    let live = Connection::in_process(supplier::Supplier).await?.card().await?;
    Ok(a2a_build::check_peer(purchasing::supplier::CARD, &live)?)
}

#[tokio::test]
async fn the_clerk_answers_the_suppliers_question() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let purchase = office.clerk()?.purchase(Request { item: "A chair".into(), cents: 300 }, quote()).await?.paused()?;
    office.decide("manager", &purchase, true).await?;
    let colour = purchase.wait().await?.paused()?;
    office.ship(&colour.task().id, "supplier").await?;
    let (receipt, settled) = tokio::join!(colour.answer("green").into_future(), async {
        while office.handle.get(&colour.task().id).await?.status.state != TaskState::Completed {
            office.handle.advance(Duration::from_secs(1)).await?;
        }
        Ok::<_, BoxError>(())
    });
    settled?;
    assert!(receipt?.done()?.bytes().is_some_and(|csv| csv.ends_with(b"1,A chair in green,300,T-1\n")));
    Ok(())
}

#[tokio::test]
async fn gives_the_money_back_if_the_supplier_refuses() -> Result<(), BoxError> {
    let office = Office::open(1000).await?;
    let purchase = office.request(10).await?;
    office.decide("manager", &purchase, true).await?;
    let refusal = purchase.wait().await;
    assert!(
        matches!(refusal, Err(CallError::Skill(PurchaseError::NotOrdered { reason })) if reason.contains("50 cents"))
    );
    office.handle.idle().await?;
    assert_eq!(office.books.left(), 1000);
    Ok(())
}
