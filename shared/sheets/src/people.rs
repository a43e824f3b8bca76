//! A list of people and their addresses.

use tocsin_core::endpoint::Channel;
use tocsin_core::text::listed;
use tocsin_core::{Code, Error, Result};

use crate::Listing;
use crate::sheet::{Names, Row, Sheet};

pub const NAME: Names = &["name", "fullname", "recipient", "姓名", "名称", "联系人"];
const GROUP: Names = &["group", "groups", "群组", "分组"];
/// In a list of people to alert, a phone number is one to text.
const CHANNELS: [(Channel, Names); 6] = [
    (
        Channel::Sms,
        &[
            "sms",
            "mobile",
            "mobilenumber",
            "mobilephone",
            "cell",
            "phone",
            "phonenumber",
            "手机",
            "手机号",
            "手机号码",
            "电话",
            "联系电话",
        ],
    ),
    (Channel::Email, &["email", "emailaddress", "mail", "邮箱", "电子邮箱", "邮件"]),
    (Channel::Xmpp, &["xmpp", "jid"]),
    (Channel::Http, &["http", "url", "webhook"]),
    (Channel::Phone, &["voice", "call", "语音"]),
    (Channel::Fax, &["fax", "传真"]),
];

pub struct Person {
    pub name: String,
    pub addresses: Vec<(Channel, String)>,
    pub groups: Vec<String>,
}

pub fn people(text: &str) -> Result<Listing<Person>> {
    let sheet = Sheet::read(text, &[&[NAME][..], &CHANNELS.map(|(_, names)| names), &[GROUP]].concat())?;
    let [name, group] = sheet.columns_called([NAME, GROUP])?;
    let of_channel =
        |(channel, names)| sheet.all_columns(names).into_iter().map(move |column| (channel, column));
    let columns: Vec<(Channel, usize)> = CHANNELS.into_iter().flat_map(of_channel).collect();
    let read = |row: &Row| {
        let in_column = |&(channel, column): &(Channel, usize)| {
            let addresses = listed(row.cell(column).unwrap_or_default(), channel.separators());
            addresses.into_iter().map(move |address| (channel, address))
        };
        let addresses: Vec<_> = columns.iter().flat_map(in_column).collect();
        if addresses.is_empty() {
            return Err(Error::new(
                Code::MissingValue,
                "the row has no address under sms, email, xmpp or http",
            ));
        }
        Ok(Person {
            name: row.cell(name).unwrap_or_default().into(),
            addresses,
            groups: listed(row.cell(group).unwrap_or_default(), ";；、"),
        })
    };
    sheet.list(&columns.iter().map(|&(_, column)| column).chain(name).chain(group).collect::<Vec<_>>(), read)
}
