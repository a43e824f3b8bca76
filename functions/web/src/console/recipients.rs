//! Recipients and groups.

use std::collections::BTreeSet;

use tocsin_core::endpoint::Channel;
use tocsin_core::text::PLAIN_TEXT;
use tocsin_core::{Id, Result, limits};
use tocsin_engine::{Draft, NewEndpoint, PageRequest, Recipient, RecipientChange};

use super::form::{Choices, Field, Form};
use super::table::{Cell, Table};
use super::visit::link;
use super::{Page, Visit, words};

/// The channels whose addresses are typed.
const TYPED: [Channel; 6] =
    [Channel::Sms, Channel::Email, Channel::Phone, Channel::Fax, Channel::Xmpp, Channel::Http];
const OFFERED: usize = 100;

pub fn name_of(recipient: &Recipient) -> String {
    if recipient.name.is_empty() { recipient.id.to_string() } else { recipient.name.clone() }
}

pub async fn names_of(v: &Visit, ids: &[String]) -> String {
    let mut names = Vec::new();
    for id in ids {
        let found = v.engine().recipient(&v.caller, id).await;
        names.push(found.map_or(v.t("(removed)", "（已删除）").into(), |recipient| name_of(&recipient)));
    }
    names.join(", ")
}

fn addresses(recipient: Option<&Recipient>, channel: Channel) -> Vec<String> {
    let contacts = recipient.iter().flat_map(|recipient| recipient.contacts());
    contacts
        .filter(|contact| contact.endpoint.channel == channel)
        .map(|contact| contact.endpoint.shown())
        .collect()
}

pub async fn list(v: &Visit) -> Result<Page> {
    let found =
        v.engine().list_recipients(&v.caller, PageRequest::new(v.query.text("cursor"), None)?).await?;
    let row = |recipient: &Recipient| {
        let endpoints = recipient.contacts().iter().map(|contact| match contact.endpoint.channel {
            Channel::Inbox => words::channel(v, Channel::Inbox).to_owned(),
            _ => contact.endpoint.shown(),
        });
        let reach = if recipient.is_group() {
            Cell::badge(v.t("Group", "群组"), "calm")
        } else {
            endpoints.collect::<Vec<_>>().join(", ").into()
        };
        vec![
            Cell::link(name_of(recipient), link("recipient", "id", &recipient.id.to_string())),
            reach,
            recipient.id.to_string().into(),
        ]
    };
    let heads = [v.t("Name", "名称"), v.t("Reached by", "联系方式"), v.t("Id", "编号")];
    let table =
        Table::new(v, &heads, found.items.iter().map(row), v.t("No recipients yet.", "还没有接收人。"));
    let page = Page::new(
        v.t("Recipients", "接收人"),
        v.t("The people and systems that messages and alarms go to.", "接收消息和告警的人员或系统。"),
    );
    Ok(page.with(
        table
            .add("recipient", v.t("Add a recipient", "添加接收人"))
            .add("import-recipients", v.t("Import a list", "导入名单"))
            .add("suspensions", v.t("Suspended addresses", "暂停的地址"))
            .next(found.next),
    ))
}

/// Check boxes for the newest recipients and for those in `chosen`, and a box for the ids of any others.
pub async fn picker(
    v: &Visit,
    name: &'static str,
    label: &'static str,
    chosen: Vec<String>,
    but_not: Option<Id>,
) -> Result<Vec<Field>> {
    let newest = v.engine().list_recipients(&v.caller, PageRequest::new(None, Some(OFFERED))?).await?;
    let offered = newest.items.iter().filter(|recipient| Some(recipient.id) != but_not);
    let mut choices: Choices =
        offered.map(|recipient| (recipient.id.to_string(), name_of(recipient))).collect();
    for id in &chosen {
        if !choices.iter().any(|(known, _)| known == id) {
            choices.extend(
                v.engine()
                    .recipient(&v.caller, id)
                    .await
                    .ok()
                    .map(|recipient| (id.clone(), name_of(&recipient))),
            );
        }
    }
    let hint = if choices.is_empty() { v.t("Add recipients first.", "请先添加接收人。") } else { "" };
    let others =
        newest.next.map(|_| Field::area("other_ids", v.t("Others, by id", "其他接收人（填编号）"), 2, None));
    Ok([Field::checks(name, label, choices, chosen).hint(hint)].into_iter().chain(others).collect())
}

pub fn picked(v: &Visit, name: &str) -> Vec<String> {
    [v.form.all(name), v.list_field("other_ids", ", ")].concat()
}

pub async fn edit(v: &Visit) -> Result<Page> {
    v.caller.require_overseer()?;
    let engine = v.engine();
    let (mut stored, mut members) = (None, Vec::new());
    if let Some(id) = v.query.get("id") {
        stored = Some(engine.recipient(&v.caller, id).await?);
        let first =
            engine.list_members(&v.caller, id, PageRequest::new(None, Some(limits::PAGE_ITEMS / 5))?).await?;
        members = first.items.iter().map(Id::to_string).collect();
    }
    let stored = stored.as_ref();
    let error = match v.button() {
        Some(button) => match act(v, button, stored, &members).await {
            Ok(page) => return Ok(page),
            Err(error) => Some(error),
        },
        None => None,
    };
    let mut fields = vec![
        Field::text("name", v.t("Name", "名称"), stored.map(|recipient| recipient.name.clone())).required(),
    ];
    if stored.is_none_or(|recipient| !recipient.is_group()) {
        let configured = engine.channels().await?;
        for channel in TYPED {
            let hint = match channel {
                _ if !configured.contains(&channel) => {
                    v.t("This channel is not set up yet.", "该通道尚未配置。")
                }
                Channel::Sms | Channel::Phone | Channel::Fax if engine.config.phone_region.is_none() => v.t(
                    "One number a line, each beginning with + and the country code.",
                    "每行一个号码，以+和国家代码开头，如+86。",
                ),
                _ => v.t("One a line.", "每行一个。"),
            };
            fields.push(
                Field::area(
                    channel.name(),
                    words::channel(v, channel),
                    2,
                    addresses(stored, channel).join("\n"),
                )
                .hint(hint),
            );
        }
        fields.push(Field::switch(
            "inbox",
            v.t("Keep messages in an inbox", "将消息存入收件箱"),
            !addresses(stored, Channel::Inbox).is_empty(),
        ));
    }
    if stored.is_none_or(Recipient::is_group) {
        let label = if stored.is_some() {
            v.t("Members", "成员")
        } else {
            v.t("Or, for a group, its members", "或建为群组，选择成员")
        };
        fields.extend(picker(v, "members", label, members, stored.map(|group| group.id)).await?);
    }
    let warning = v.t(
        "It gets no more messages or alarms, and what waits for it is cancelled.",
        "删除后不再接收消息和告警，未送达的消息将被取消。",
    );
    let form = Form::new(v, fields)
        .save()
        .button_if(stored.is_some(), "test", v.t("Send a test", "发送测试"))
        .removal(stored.is_some(), warning);
    let mut page = Page::new(stored.map_or(v.t("New recipient", "添加接收人").into(), name_of), "");
    if let Some(stored) = stored {
        for one in engine.suspensions_of(stored).await? {
            let text = format!("{}{}", v.t("Suspended: ", "已暂停："), one.endpoint.shown());
            page = page.noting("bad", text, format!("{} {}", words::grounds(v, one.grounds), one.detail));
        }
    }
    Ok(page.refused(v, error.as_ref()).with(form))
}

async fn act(v: &Visit, button: &str, stored: Option<&Recipient>, members: &[String]) -> Result<Page> {
    let (engine, name, picked) = (v.engine(), v.field("name"), picked(v, "members"));
    let id = stored.map(|recipient| recipient.id.to_string()).unwrap_or_default();
    if button == "remove" {
        return engine.unregister(&v.caller, &id).await.map(|()| Page::after("recipients", "removed"));
    }
    let (add, remove) = endpoint_changes(v, stored);
    match stored {
        None if picked.is_empty() => _ = engine.register(&v.caller, &name, &add).await?,
        None if add.is_empty() => _ = engine.register_group(&v.caller, &name, &picked).await?,
        None => {
            return Err(tocsin_core::Error::invalid(
                v.t("give addresses or members, not both", "联系方式和成员只能填其一"),
            ));
        }
        Some(recipient) => {
            let left = members.iter().filter(|member| !picked.contains(member)).cloned().collect();
            let (endpoints, members) =
                if recipient.is_group() { (None, Some((picked, left))) } else { (Some((add, remove)), None) };
            engine
                .change_recipient(&v.caller, &id, &RecipientChange { name: Some(name), endpoints, members })
                .await?;
        }
    }
    if button != "test" {
        return Ok(Page::after("recipients", "saved"));
    }
    let short = v.t("Tocsin test. This address works.", "Tocsin测试：此地址可以正常接收消息。");
    let draft = Draft {
        to: vec![id],
        short: short.into(),
        content_type: PLAIN_TEXT.into(),
        body: short.into(),
        ..Draft::default()
    };
    let message = engine.notify(async { Ok(v.caller.clone()) }, draft).await?;
    Ok(Page::after(&link("deliveries", "message", &message.to_string()), "tested"))
}

/// What to add and what to remove, to get from what was shown to what was typed.
fn endpoint_changes(v: &Visit, stored: Option<&Recipient>) -> (Vec<NewEndpoint>, Vec<NewEndpoint>) {
    let (mut add, mut remove) = (Vec::new(), Vec::new());
    let inbox = Vec::from_iter(
        v.form.get("inbox").map(|_| stored.map(|recipient| recipient.id.to_string()).unwrap_or_default()),
    );
    let typed =
        TYPED.into_iter().map(|channel| (channel, v.list_field(channel.name(), channel.separators())));
    for (channel, typed) in typed.chain([(Channel::Inbox, inbox)]) {
        let new = |address: &String| NewEndpoint {
            channel,
            address: address.clone(),
            secret: None,
            plus_is_implied: false,
            place: words::channel(v, channel).into(),
        };
        let shown = BTreeSet::from_iter(addresses(stored, channel));
        add.extend(typed.iter().filter(|address| !shown.contains(*address)).map(new));
        // An address that is only retyped in another spelling must not end up removed.
        let is_kept = |old: &String| {
            typed.iter().any(|address| address == old || v.engine().is_same_address(&new(address), old))
        };
        remove.extend(shown.iter().filter(|old| !is_kept(old)).map(new));
    }
    (add, remove)
}
